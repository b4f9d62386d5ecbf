// Builds a HIP graph from our own kernels, node by node. Unlike a capture, that fails no call of
// another thread. It cannot see the kernels that MIOpen and rocBLAS launch.
#ifndef TVM_MIOPEN_CORE_KERNEL_RECORDER_H_
#define TVM_MIOPEN_CORE_KERNEL_RECORDER_H_

#include "core/rocm/stream_api.h"

namespace tvm_miopen {

// While it lives, the kernels that this thread would launch go into the graph instead.
class __attribute__((visibility("default"))) KernelRecorder {
 public:
  explicit KernelRecorder(void* graph);
  ~KernelRecorder();
  KernelRecorder(const KernelRecorder&) = delete;
  KernelRecorder& operator=(const KernelRecorder&) = delete;

  static KernelRecorder* Current();  // Null if there is none.

  // After all the kernels so far. HIP copies the arguments.
  hip::Status Add(const hip::KernelLaunch& launch);

 private:
  void* const graph_;
  void* last_node_ = nullptr;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_KERNEL_RECORDER_H_
