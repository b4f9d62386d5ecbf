#include "index_faults.h"

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "core/rocm/stream_api.h"
#include "runtime/common/function_names.h"
#include "runtime/common/hip.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen {
namespace {

namespace ffi = tvm::ffi;

// A kernel writes this, as a tensor of two integers.
struct Flag {
  volatile int64_t raised;
  volatile int64_t index;
};

struct ViewOfFlag {
  void AllocData(DLTensor* tensor, Flag* flag) const { tensor->data = flag; }
  void FreeData(DLTensor* /*tensor*/) const {}
};

// Each operator has a flag on each stream. They are never freed, since a HIP graph may hold one.
class Flags {
 public:
  static Flags& Global() {
    static auto* const flags = new Flags();
    return *flags;
  }

  Flag* Find(int device, void* stream, const std::string& description) {
    const std::scoped_lock lock(mutex_);
    Flag*& flag = flags_[{device, stream}][description];
    if (flag == nullptr) flag = Allocate(device);
    return flag;
  }

  // Lowers the stream's flags, and describes one that was raised. Empty if none was.
  std::string TakeFault(int device, void* stream) {
    const std::scoped_lock lock(mutex_);
    const auto found = flags_.find({device, stream});
    if (found == flags_.end()) return "";
    std::string fault;
    for (const auto& [description, flag] : found->second) {
      if (flag == nullptr || flag->raised == 0) continue;
      flag->raised = 0;
      fault +=
          "The index " + std::to_string(flag->index) + " is out of range in " + description + ". ";
    }
    return fault;
  }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kAlignment = 64;  // TVM's kernels count on it.
  // hipHostMallocPortable, hipHostMallocMapped and hipHostMallocCoherent.
  static constexpr unsigned kVisibleToAllGpus = 0x40000003;

  Flag* Allocate(int device) {
    if (bytes_used_ == kPageBytes) {
      UsingDevice(device, [&] {
        const hip::BesideCaptures beside_captures;
        TVM_MIOPEN_CALL_RUNTIME(hipHostMalloc, &page_, kPageBytes, kVisibleToAllGpus);
      });
      bytes_used_ = 0;
    }
    void* place = static_cast<char*>(page_) + std::exchange(bytes_used_, bytes_used_ + kAlignment);
    return new (place) Flag{0, 0};
  }

  std::mutex mutex_;
  std::map<std::pair<int, void*>, std::map<std::string, Flag*>> flags_;
  void* page_ = nullptr;
  size_t bytes_used_ = kPageBytes;
};

ffi::Tensor FlagFor(DLTensor* indices, const std::string& description) {
  const int device = indices->device.device_id;
  void* stream = TVMFFIEnvGetStream(kDLROCM, device);
  // This waits for a session's capture first: with the flags locked, both would wait for ever.
  Flag* flag = UsingRocm([&] { return Flags::Global().Find(device, stream, description); });
  return ffi::Tensor::FromNDAlloc(ViewOfFlag(), ffi::Shape({2}), DLDataType{kDLInt, 64, 1},
                                  indices->device, flag);
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent("tvm_miopen_fix.index_fault_flag", ffi::Function::FromTyped(FlagFor));
  RegisterIfAbsent(kRaiseIndexFaultFunction, ffi::Function::FromTyped(RaiseIndexFault));
}

}  // namespace

void RaiseIndexFault(int device, void* stream) {
  const std::string fault = Flags::Global().TakeFault(device, stream);
  if (!fault.empty()) throw ffi::Error("IndexError", fault + "Check the model's inputs.", "");
}

}  // namespace tvm_miopen
