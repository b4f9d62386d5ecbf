#include "variants.h"

#include <tvm/ffi/cast.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/json.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/rocm/architecture.h"
#include "core/support/messages.h"
#include "executable.h"
#include "late_machine.h"
#include "private_copy.h"
#include "runtime/common/tvm_ffi.h"
#include "tensors.h"

namespace tvm_miopen::session {
namespace {

using Record = ffi::Map<ffi::String, ffi::Any>;

constexpr const char* kVariantsKind = "tvm_miopen_fix.variants";

// Returns a position in `targets`. Code for the GPU itself is faster than that for its family.
int64_t ChooseTarget(const std::vector<std::string>& targets, int device) {
  const std::string gpu = UsingRocm([&] { return WithoutFeatures(ModelOf(device).architecture); });
  const auto runs = [&](const std::string& target) { return RunsOn(target, gpu); };
  auto chosen = std::find(targets.begin(), targets.end(), gpu);
  if (chosen == targets.end()) chosen = std::find_if(targets.begin(), targets.end(), runs);
  if (chosen == targets.end()) {
    Fail("This library was compiled for ", Join(targets.begin(), targets.end(), ", "),
         ", but rocm:", device, " is a ", gpu, ". Compile it again, and add --arch ", gpu, ".");
  }
  return chosen - targets.begin();
}

// Lets a tensor use a part of the library's bytes, which it keeps alive.
struct PartOfBytes {
  ffi::Bytes whole;
  std::string_view part;

  void AllocData(DLTensor* tensor) const { tensor->data = const_cast<char*>(part.data()); }
  void FreeData(DLTensor*) const {}
};

class Variants final : public ffi::ModuleObj {
 public:
  explicit Variants(ffi::Bytes bytes) : bytes_(std::move(bytes)) {
    uint64_t index_bytes = 0;
    const size_t index_end = bytes_.size() - sizeof(index_bytes);
    std::memcpy(&index_bytes, Part(index_end, sizeof(index_bytes)).data(), sizeof(index_bytes));
    const std::string index(Part(index_end - index_bytes, index_bytes));
    variants_ = ffi::json::Parse(index).cast<Record>()["variants"].cast<ffi::Array<Record>>();
  }

  const char* kind() const override { return kVariantsKind; }

  int GetPropertyMask() const override { return ffi::Module::kRunnable; }

  ffi::Optional<ffi::Function> GetFunction(const ffi::String& name) override {
    if (name != "vm_load_executable") return std::nullopt;
    return ffi::Function::FromTyped([self = ffi::GetRef<ffi::Module>(this)] {
      return LateMachine([self](DLDevice device) { return VariantFor(self, device); });
    });
  }

  ffi::Module Load(DLDevice device) const {
    if (device.device_type != kDLROCM) Refuse("This library runs on an AMD GPU: give tvm.rocm().");
    std::vector<std::string> targets;
    for (const Record& each : variants_)
      targets.push_back(each["architecture"].cast<std::string>());
    const Record variant = variants_[ChooseTarget(targets, device.device_id)];
    ffi::Module library = LoadCode(variant);
    std::vector<ffi::Any>& constants = ExecutableOf(library).constants;
    for (const Record& weight : variant["weights"].cast<ffi::Array<Record>>()) {
      constants.at(weight["constant"].cast<size_t>()) = Weight(weight);
    }
    return library;
  }

 private:
  std::string_view Part(size_t offset, size_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      Refuse("The library is damaged. Copy it again, or compile it again.");
    }
    return {bytes_.data() + offset, size};
  }

  ffi::Module LoadCode(const Record& variant) const {
    const PrivateCopy copy;
    std::ofstream file(copy.path(), std::ios::binary);
    file << Part(variant["offset"].cast<size_t>(), variant["size"].cast<size_t>());
    if (!file.flush()) Fail("There is not enough memory for a copy of the library's code.");
    return ffi::Module::LoadFromFile(copy.path().string());
  }

  ffi::Tensor Weight(const Record& weight) const {
    const ffi::Shape shape(weight["shape"].cast<ffi::Array<int64_t>>());
    const DLDataType type = ffi::StringToDLDataType(weight["dtype"].cast<ffi::String>());
    const size_t size = ffi::GetDataSize(shape.Product(), type);
    const PartOfBytes part{bytes_, Part(weight["offset"].cast<size_t>(), size)};
    return ffi::Tensor::FromNDAlloc(part, shape, type, DLDevice{kDLCPU, 0});
  }

  const ffi::Bytes bytes_;
  ffi::Array<Record> variants_;
};

ffi::Module LoadVariants(const ffi::Bytes& bytes) {
  return WithTvmErrors([&] { return ffi::Module(ffi::make_object<Variants>(bytes)); });
}

// For Python, also over RPC, which carries no lists: the names have spaces between them.
ffi::String ChooseArchitecture(const std::string& names, int device) {
  std::istringstream words(names);
  std::vector<std::string> targets;
  for (std::string word; words >> word;) targets.push_back(word);
  return WithTvmErrors([&] { return targets[ChooseTarget(targets, device)]; });
}

// For the compiler. Hands each weight to `store(constant, dtype, shape, bytes)`, and leaves a 0.
void TakeWeights(const ffi::Module& library, const ffi::Function& store) {
  std::vector<ffi::Any>& constants = ExecutableOf(library).constants;
  for (size_t position = 0; position < constants.size(); ++position) {
    const auto weight = constants[position].as<ffi::Tensor>();
    if (!weight) continue;
    store(position, ffi::DLDataTypeToString(weight->dtype()), ffi::Shape(weight->shape()),
          ffi::Bytes(AddressOf(*weight), BytesOf(*weight)));
    constants[position] = 0;
  }
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent(Text("ffi.Module.load_from_bytes.", kVariantsKind).c_str(),
                   ffi::Function::FromTyped(LoadVariants));
  RegisterIfAbsent("tvm_miopen_fix.variants.choose", ffi::Function::FromTyped(ChooseArchitecture));
  RegisterIfAbsent("tvm_miopen_fix.variants.take_weights", ffi::Function::FromTyped(TakeWeights));
}

}  // namespace

ffi::Module VariantFor(ffi::Module library, DLDevice device) {
  if (std::string_view(library->kind()) != kVariantsKind) return library;
  return static_cast<const Variants&>(*library.operator->()).Load(device);
}

}  // namespace tvm_miopen::session
