// The integers that follow the tensors of `tvm_miopen_fix.conv.forward`, in both TVM generations:
// transposed, channels_last, groups, then per axis stride, padding, dilation, output_padding.
#ifndef TVM_MIOPEN_CONV_ARGUMENTS_H_
#define TVM_MIOPEN_CONV_ARGUMENTS_H_

#include <algorithm>

#include "core/operators.h"

namespace tvm_miopen {

constexpr int kConvFlags = 3;
constexpr int kConvIntegersPerAxis = 4;

// `count` itself if a call may have that many, else a valid count to name in the error.
inline int ValidConvIntegerCount(int count) {
  const int rank = std::clamp((count - kConvFlags) / kConvIntegersPerAxis, 1, kMaxSpatialRank);
  return kConvFlags + rank * kConvIntegersPerAxis;
}

// `count` must be valid. `integer(index)` reads one of them.
template <typename Read>
ConvParams ConvParamsFrom(int count, const Read& integer) {
  ConvParams params;
  params.transposed = integer(0) != 0;
  params.channels_last = integer(1) != 0;
  params.groups = integer(2);
  params.spatial_rank = (count - kConvFlags) / kConvIntegersPerAxis;
  for (int axis = 0; axis < params.spatial_rank; ++axis) {
    const int first = kConvFlags + axis * kConvIntegersPerAxis;
    params.axes[axis] = {integer(first), integer(first + 1), integer(first + 2),
                         integer(first + 3)};
  }
  return params;
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CONV_ARGUMENTS_H_
