// The rocBLAS handle of each stream.
#ifndef TVM_MIOPEN_CORE_HANDLES_H_
#define TVM_MIOPEN_CORE_HANDLES_H_

#include <cstddef>
#include <functional>

namespace tvm_miopen {
namespace rocblas {
struct Handle;
}

// Calls `work` with the stream's handle, which no other thread uses meanwhile. `device` is current.
void WithRocblasHandle(int device, void* stream, const std::function<void(rocblas::Handle*)>& work);

// Frees the handle of a stream that is about to be destroyed, as are its graphs.
__attribute__((visibility("default"))) void ReleaseRocblasHandle(int device, void* stream);

// The GPU memory that a new handle takes on the current device. Each MIOpen handle has one inside.
size_t BytesPerRocblasHandle();

// The GPU memory of the handles for products: of one stream, and of all.
size_t RocblasBytesOf(int device, void* stream);
size_t RocblasBytesHeld();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_HANDLES_H_
