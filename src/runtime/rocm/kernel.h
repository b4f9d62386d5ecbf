// One of TVM's kernels, as the host code of a library calls it.
#ifndef TVM_MIOPEN_ROCM_KERNEL_H_
#define TVM_MIOPEN_ROCM_KERNEL_H_

#include <tvm/ffi/c_api.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "code_object.h"
#include "saved_module.h"

namespace tvm_miopen::rocm {

class Kernel {
 public:
  Kernel(std::shared_ptr<CodeObject> code, std::string name, const KernelSignature& signature);

  // Queues the kernel on TVM's stream for the current device. The kernel's own arguments come
  // first, then one size for each launch tag.
  void Launch(const TVMFFIAny* arguments, size_t count);

 private:
  static constexpr int kCachedDevices = 64;

  // Where an argument goes in the buffer that the kernel reads.
  struct Slot {
    size_t offset;
    size_t bytes;
    bool is_float32;  // TVM passes it as a double. Integers need only be cut short.
    bool is_pointer;
  };

  void* FunctionOn(int device);

  const std::shared_ptr<CodeObject> code_;
  const std::string name_;
  std::vector<Slot> slots_;
  size_t buffer_bytes_ = 0;
  std::vector<size_t> size_indices_;  // For each launch tag, its place in a LaunchSizes.
  std::array<std::atomic<void*>, kCachedDevices> functions_{};
};

}  // namespace tvm_miopen::rocm

#endif  // TVM_MIOPEN_ROCM_KERNEL_H_
