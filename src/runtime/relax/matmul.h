// Matrix products on rocBLAS.
#ifndef TVM_MIOPEN_RELAX_MATMUL_H_
#define TVM_MIOPEN_RELAX_MATMUL_H_

#include <dlpack/dlpack.h>

namespace tvm_miopen {

struct MatmulOperand {
  const DLTensor& tensor;
  bool transposed;  // Whether to swap its last two axes first.
};

// Queues y = a @ b on `stream`. Each operand has a matrix for every one of y's, or one for all.
// Safe from any thread, and throws Error.
void Matmul(const MatmulOperand& a, const MatmulOperand& b, const DLTensor& y, void* stream);

// Frees what was kept for a stream that is idle and about to be destroyed, as are its graphs.
void ReleaseMatmulHandle(int device, void* stream);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_RELAX_MATMUL_H_
