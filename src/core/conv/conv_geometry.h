// From a convolution's parameters and shapes to its output shape and its workload.
#ifndef TVM_MIOPEN_CORE_CONV_GEOMETRY_H_
#define TVM_MIOPEN_CORE_CONV_GEOMETRY_H_

#include <array>
#include <cstdint>

#include "core/conv/workload.h"
#include "core/operators.h"
#include "core/support/tensors.h"

namespace tvm_miopen {

class ConvGeometry {
 public:
  // Refuses what is not a convolution. Allocates nothing.
  ConvGeometry(const ConvParams& params, Shape x, Shape w);

  Shape output_shape() const { return {output_sizes_.data(), workload_.rank + 2 - lifted_axes_}; }

  // Meaningful only when no tensor is empty. The caller sets the batch, which it may have to split.
  ConvWorkload Workload(miopen::DataType type) const;

 private:
  ConvWorkload workload_;
  int lifted_axes_ = 0;  // MIOpen has no 1-D convolution, so that gets a leading axis of size 1.
  std::array<int64_t, kMaxSpatialRank + 2> output_sizes_{};
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_CONV_GEOMETRY_H_
