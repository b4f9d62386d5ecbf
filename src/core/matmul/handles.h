// The rocBLAS handle of each stream.
#ifndef TVM_MIOPEN_CORE_HANDLES_H_
#define TVM_MIOPEN_CORE_HANDLES_H_

#include <functional>

namespace tvm_miopen {
namespace rocblas {
struct Handle;
}

// Calls `work` with the stream's handle, which no other thread uses meanwhile. `device` is current.
void WithRocblasHandle(int device, void* stream, const std::function<void(rocblas::Handle*)>& work);

// Frees the handle of a stream that is idle and about to be destroyed, as are its graphs.
__attribute__((visibility("default"))) void ReleaseRocblasHandle(int device, void* stream);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_HANDLES_H_
