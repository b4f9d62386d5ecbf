// The module that holds a library's ROCm kernels.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

#include <memory>
#include <string>
#include <utility>

#include "kernel.h"
#include "runtime/common/tvm_ffi.h"
#include "saved_module.h"

namespace tvm_miopen::rocm {
namespace {

namespace ffi = tvm::ffi;
using Sources = ffi::Map<ffi::String, ffi::String>;

class RocmModule final : public ffi::ModuleObj {
 public:
  RocmModule(SavedModule saved, Sources sources)
      : format_(std::move(saved.format)),
        kernels_(std::move(saved.kernels)),
        code_(std::make_shared<CodeObject>(std::move(saved.code_object))),
        sources_(std::move(sources)) {}

  const char* kind() const override { return "hip"; }

  int GetPropertyMask() const override {
    return ffi::Module::kBinarySerializable | ffi::Module::kRunnable;
  }

  ffi::Optional<ffi::Function> GetFunction(const ffi::String& name) override {
    const auto found = kernels_.find(name);
    if (found == kernels_.end()) return std::nullopt;
    auto kernel =
        WithTvmErrors([&] { return std::make_shared<Kernel>(code_, found->first, found->second); });
    return ffi::Function::FromPacked([kernel](const ffi::AnyView* arguments, int count, ffi::Any*) {
      UsingRocm([&] { kernel->Launch(reinterpret_cast<const TVMFFIAny*>(arguments), count); });
    });
  }

  ffi::Bytes SaveToBytes() const override {
    return WriteSavedModule({format_, kernels_, code_->image()});
  }

  ffi::String InspectSource(const ffi::String& format) const override {
    if (format == format_) return code_->image();
    // The generator files its LLVM IR under "hip".
    const auto ir = sources_.Get("hip");
    if (format.empty() || format == "llvm") return ir.value_or("");
    if (const auto stored = sources_.Get(format)) return *stored;
    // A listing takes as long to make as the code, so the compiler makes it only on demand.
    const auto listing = ffi::Function::GetGlobal("tvm_miopen_fix.rocm.listing");
    return format == "asm" && ir && listing ? (*listing)(*ir).cast<ffi::String>() : "";
  }

 private:
  const std::string format_;
  const std::map<std::string, KernelSignature> kernels_;
  const std::shared_ptr<CodeObject> code_;
  const Sources sources_;
};

// The first fields of TVM's runtime.FunctionInfo, which has no reflection, and whose header needs
// others that the wheel leaves out. They are the same from 0.25 to 0.27.
struct FunctionInfo : ffi::Object {
  ffi::String name;
  ffi::Array<DLDataType> argument_types;
  ffi::Array<ffi::String> launch_tags;
};

ffi::Module Create(const ffi::Bytes& code, const ffi::String& format,
                   const ffi::Map<ffi::String, ffi::ObjectRef>& functions, Sources sources) {
  SavedModule saved{format, {}, code};
  for (const auto& [name, object] : functions) {
    TVM_FFI_CHECK(object.defined() && object->GetTypeKey() == "runtime.FunctionInfo", TypeError)
        << "Expected a runtime.FunctionInfo for " << name;
    const auto* info = static_cast<const FunctionInfo*>(object.get());
    KernelSignature& kernel = saved.kernels[name];
    for (const DLDataType type : info->argument_types) kernel.argument_types.push_back(type);
    for (const ffi::String& tag : info->launch_tags) kernel.launch_tags.emplace_back(tag);
  }
  return ffi::Module(ffi::make_object<RocmModule>(std::move(saved), std::move(sources)));
}

ffi::Module Load(const ffi::Bytes& bytes) {
  SavedModule saved = WithTvmErrors([&] { return ReadSavedModule({bytes.data(), bytes.size()}); });
  return ffi::Module(ffi::make_object<RocmModule>(std::move(saved), Sources()));
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent("ffi.Module.create.rocm", ffi::Function::FromTyped(Create));
  RegisterIfAbsent("ffi.Module.load_from_bytes.hip", ffi::Function::FromTyped(Load));
  RegisterIfAbsent("ffi.Module.load_from_bytes.hsaco", ffi::Function::FromTyped(Load));
}

}  // namespace
}  // namespace tvm_miopen::rocm
