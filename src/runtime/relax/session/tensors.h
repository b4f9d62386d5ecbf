// Making, copying and comparing the tensors that go in and out of a session.
#ifndef TVM_MIOPEN_SESSION_TENSORS_H_
#define TVM_MIOPEN_SESSION_TENSORS_H_

#include <tvm/ffi/container/tensor.h>

#include <string>
#include <vector>

namespace tvm_miopen::session {

namespace ffi = tvm::ffi;
using Tensors = std::vector<ffi::Tensor>;

constexpr DLDevice kHost{kDLCPU, 0};

inline bool OnGpu(const ffi::Tensor& tensor) { return tensor.device().device_type == kDLROCM; }
inline size_t BytesOf(const ffi::Tensor& tensor) {
  return ffi::GetDataSize(tensor.numel(), tensor.dtype());
}
inline char* AddressOf(const ffi::Tensor& tensor) {
  return static_cast<char*>(tensor.data_ptr()) + tensor.byte_offset();
}

// The tensor does not own the memory.
ffi::Tensor Borrow(void* data, ffi::ShapeView shape, DLDataType type, DLDevice device);

// With the shape and type of `model`. A GPU's memory is outside every pool: hipFree waits for all
// streams, so the caller may drop the tensor while any of them still reads it.
ffi::Tensor EmptyLike(const ffi::Tensor& model, DLDevice device);

void QueueCopy(const ffi::Tensor& from, const ffi::Tensor& to, void* stream);

// For tensors on the host. Floating-point values may differ as much as sums in another order do.
bool AllAgree(const Tensors& a, const Tensors& b);

// As in "float32 [1, 3]".
std::string Describe(const ffi::Tensor& tensor);

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_TENSORS_H_
