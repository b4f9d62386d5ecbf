// What TVM can ask about a GPU.
#ifndef TVM_MIOPEN_ROCM_ATTRIBUTES_H_
#define TVM_MIOPEN_ROCM_ATTRIBUTES_H_

#include <tvm/runtime/device_api.h>

namespace tvm_miopen::rocm {

// None where ROCm has no such attribute. Asking whether a device exists never throws.
tvm::ffi::Any DeviceAttribute(int device, tvm::runtime::DeviceAttrKind kind);

// TVM's generator marks each kernel with the thread limit of the first GPU in this machine, and
// has no other way to be told one. Until called with 0, this thread is answered for the GPU that
// it compiles for: that one exists, and has the given limit.
void AssumeThreadLimit(int threads);

}  // namespace tvm_miopen::rocm

#endif  // TVM_MIOPEN_ROCM_ATTRIBUTES_H_
