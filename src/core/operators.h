// What the TVM adapters call. Each operator takes its device from the tensors, queues its work on
// `stream` (a hipStream_t), is safe from any thread, and throws Error.
#ifndef TVM_MIOPEN_CORE_OPERATORS_H_
#define TVM_MIOPEN_CORE_OPERATORS_H_

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <vector>

#include "core/support/error.h"

#pragma GCC visibility push(default)
namespace tvm_miopen {

constexpr int kMaxSpatialRank = 3;

struct ConvAxis {
  int64_t stride = 1;
  int64_t padding = 0;  // On each side.
  int64_t dilation = 1;
  int64_t output_padding = 0;  // Transposed convolutions only.
};

// Shapes are in memory order. With S for the spatial axes:
//                    x, y      weights          transposed weights
//   channels first   N C S     K C/groups S     C K/groups S
//   channels last    N S C     K S C/groups     C S K/groups
struct ConvParams {
  bool transposed = false;
  bool channels_last = false;
  int64_t groups = 1;
  int spatial_rank = 2;
  std::array<ConvAxis, kMaxSpatialRank> axes;
};

// Validates the shapes and gives that of y. Needs no GPU and no MIOpen.
std::vector<int64_t> ConvOutputShape(const ConvParams& params, const std::vector<int64_t>& x_shape,
                                     const std::vector<int64_t>& w_shape);

void ConvForward(const ConvParams& params, const DLTensor& x, const DLTensor& w, const DLTensor& y,
                 void* stream);

enum class SoftmaxKind { kPlain, kLog };

void SoftmaxForward(SoftmaxKind kind, int64_t axis, const DLTensor& x, const DLTensor& y,
                    void* stream);

struct MatmulOperand {
  const DLTensor& tensor;
  bool transposed;  // Whether to swap its last two axes first.
};

// y = a @ b, on rocBLAS. Each operand has a matrix for every one of y's, or one for all.
void Matmul(const MatmulOperand& a, const MatmulOperand& b, const DLTensor& y, void* stream);

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_OPERATORS_H_
