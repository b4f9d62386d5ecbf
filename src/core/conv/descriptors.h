// Workloads in the form of MIOpen's objects.
#ifndef TVM_MIOPEN_CORE_DESCRIPTORS_H_
#define TVM_MIOPEN_CORE_DESCRIPTORS_H_

#include <array>
#include <vector>

#include "core/conv/workload.h"
#include "core/rocm/miopen_api.h"

namespace tvm_miopen {

// On the current device.
miopen::Owned<miopen::Handle> CreateHandle(void* stream);

// `sizes` are in channels-first order, whatever the layout.
miopen::Owned<miopen::Tensor> DescribeTensor(miopen::DataType type, const std::vector<int>& sizes,
                                             bool channels_last);

// MIOpen misreads the strides of a 3-D channels-last tensor with one channel and a width of 1. Such
// a workload has to name its layout, which a saved solution forgets, so it runs by solver number.
bool NeedsNamedLayout(const ConvWorkload& workload);

struct ConvBuffers {
  void* x;
  void* w;
  void* y;
};

struct ConvCall {
  miopen::Handle* handle;
  void* stream;  // The handle's.
  const ConvWorkload& workload;
  const ConvBuffers& buffers;
};

// A transposed convolution is the backward pass of a plain one, which swaps the roles of x and y.
// Solutions are made that way, because some MIOpen releases swap twice in their transposed mode.
inline std::array<miopen::TensorArgument, 3> SolutionArguments(bool transposed,
                                                               const ConvBuffers& buffers) {
  return {{{miopen::TensorId::kX, nullptr, transposed ? buffers.y : buffers.x},
           {miopen::TensorId::kW, nullptr, buffers.w},
           {miopen::TensorId::kY, nullptr, transposed ? buffers.x : buffers.y}}};
}

class ConvDescriptors {
 public:
  ConvDescriptors(const ConvWorkload& workload, bool deterministic);

  miopen::Tensor* x() const { return x_.get(); }
  miopen::Tensor* w() const { return w_.get(); }
  miopen::Tensor* y() const { return y_.get(); }
  miopen::Convolution* convolution() const { return convolution_.get(); }

  // For the calls that take convolution(). MIOpen's own mode holds otherwise.
  void SetFindMode(miopen::FindMode mode);

  // For miopenFindSolutions, with the tensors in the roles of SolutionArguments.
  miopen::Owned<miopen::Problem> MakeProblem(miopen::FindMode mode) const;

 private:
  miopen::Owned<miopen::Convolution> DescribeConvolution(miopen::ConvolutionMode mode) const;

  ConvWorkload workload_;
  bool deterministic_;
  miopen::Owned<miopen::Tensor> x_, w_, y_;
  miopen::Owned<miopen::Convolution> convolution_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_DESCRIPTORS_H_
