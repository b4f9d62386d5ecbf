#include "core/conv/descriptors.h"

#include "core/matmul/handles.h"
#include "core/memory/pool.h"
#include "core/rocm/capture_gate.h"
#include "core/rocm/device.h"

namespace tvm_miopen {
namespace {

// `leading`, then one field of each axis.
std::vector<int> PerAxis(const ConvWorkload& workload, int32_t WorkloadAxis::* field,
                         std::vector<int> leading = {}) {
  for (int axis = 0; axis < workload.rank; ++axis) leading.push_back(workload.axes.at(axis).*field);
  return leading;
}

miopen::Owned<miopen::Tensor> CreateTensor() {
  miopen::Tensor* tensor = nullptr;
  TVM_MIOPEN_CALL(miopenCreateTensorDescriptor, &tensor);
  return miopen::Owned<miopen::Tensor>(tensor);
}

miopen::Owned<miopen::Tensor> DescribeNdhwc(miopen::DataType type, const std::vector<int>& sizes) {
  auto tensor = CreateTensor();
  TVM_MIOPEN_CALL(miopenSetNdTensorDescriptorWithLayout, tensor.get(), type, miopen::Layout::kNdhwc,
                  sizes.data(), static_cast<int>(sizes.size()));
  return tensor;
}

void TrySetFindMode(miopen::Convolution* convolution, miopen::FindMode mode) {
  if (!miopen::Api().miopenSetConvolutionFindMode) return;
  TVM_MIOPEN_CALL(miopenSetConvolutionFindMode, convolution, mode);
}

}  // namespace

miopen::Owned<miopen::Handle> CreateHandle(void* stream) {
  const BetweenCaptures makes_a_rocblas_handle;
  // MIOpen does not notice when there was no memory for that.
  const size_t bytes = BytesPerRocblasHandle();
  if (bytes > 0 && !TryAllocate(bytes)) pool::FailOutOfMemory(CurrentDevice(), bytes);
  miopen::Handle* handle = nullptr;
  TVM_MIOPEN_CALL(miopenCreateWithStream, &handle, stream);
  return miopen::Owned<miopen::Handle>(handle);
}

miopen::Owned<miopen::Tensor> DescribeTensor(miopen::DataType type, const std::vector<int>& sizes,
                                             bool channels_last) {
  const int rank = static_cast<int>(sizes.size());
  std::vector<int> strides(rank);
  int stride = 1;
  const auto place = [&](int axis) {
    strides[axis] = stride;
    stride *= sizes[axis];
  };
  if (channels_last) place(1);
  for (int axis = rank - 1; axis >= 2; --axis) place(axis);
  if (!channels_last) place(1);
  strides[0] = stride;

  auto tensor = CreateTensor();
  TVM_MIOPEN_CALL(miopenSetTensorDescriptor, tensor.get(), type, rank, sizes.data(),
                  strides.data());
  return tensor;
}

bool NeedsNamedLayout(const ConvWorkload& workload) {
  const WorkloadAxis& width = workload.axes.back();
  return workload.rank == 3 && workload.channels_last &&
         ((workload.input_channels == 1 && width.input == 1) ||
          (workload.weight_channels() == 1 && width.kernel == 1) ||
          (workload.output_channels == 1 && width.output == 1));
}

ConvDescriptors::ConvDescriptors(const ConvWorkload& workload, bool deterministic)
    : workload_(workload), deterministic_(deterministic) {
  const auto describe = [&](miopen::DataType type, int first, int channels,
                            int32_t WorkloadAxis::* size) {
    const std::vector<int> sizes = PerAxis(workload, size, {first, channels});
    return NeedsNamedLayout(workload) ? DescribeNdhwc(type, sizes)
                                      : DescribeTensor(type, sizes, workload.channels_last);
  };
  const int inputs = workload.input_channels, outputs = workload.output_channels;
  x_ = describe(workload.type, workload.batch, inputs, &WorkloadAxis::input);
  w_ = describe(workload.type, workload.transposed ? inputs : outputs, workload.weight_channels(),
                &WorkloadAxis::kernel);
  y_ = describe(workload.output_type(), workload.batch, outputs, &WorkloadAxis::output);
  convolution_ = DescribeConvolution(workload.transposed ? miopen::ConvolutionMode::kTransposed
                                                         : miopen::ConvolutionMode::kPlain);
}

miopen::Owned<miopen::Convolution> ConvDescriptors::DescribeConvolution(
    miopen::ConvolutionMode mode) const {
  miopen::Convolution* created = nullptr;
  TVM_MIOPEN_CALL(miopenCreateConvolutionDescriptor, &created);
  miopen::Owned<miopen::Convolution> convolution(created);
  // This resets everything else, so it comes first.
  TVM_MIOPEN_CALL(miopenInitConvolutionNdDescriptor, created, workload_.rank,
                  PerAxis(workload_, &WorkloadAxis::padding).data(),
                  PerAxis(workload_, &WorkloadAxis::stride).data(),
                  PerAxis(workload_, &WorkloadAxis::dilation).data(), mode);
  TVM_MIOPEN_CALL(miopenSetConvolutionGroupCount, created, workload_.groups);
  if (mode == miopen::ConvolutionMode::kTransposed) {
    TVM_MIOPEN_CALL(miopenSetTransposeConvNdOutputPadding, created, workload_.rank,
                    PerAxis(workload_, &WorkloadAxis::output_padding).data());
  }
  // Or gfx90a rounds the float16 operands of a transposed convolution to bfloat16, for training.
  TVM_MIOPEN_CALL(miopenSetConvolutionAttribute, created,
                  miopen::ConvolutionAttribute::kFp16AsBfloat16, 0);
  if (deterministic_) {
    TVM_MIOPEN_CALL(miopenSetConvolutionAttribute, created,
                    miopen::ConvolutionAttribute::kDeterministic, 1);
  }
  return convolution;
}

void ConvDescriptors::SetFindMode(miopen::FindMode mode) { TrySetFindMode(convolution(), mode); }

miopen::Owned<miopen::Problem> ConvDescriptors::MakeProblem(miopen::FindMode mode) const {
  const auto plain = DescribeConvolution(miopen::ConvolutionMode::kPlain);
  TrySetFindMode(plain.get(), mode);
  const bool backward = workload_.transposed;
  miopen::Problem* created = nullptr;
  TVM_MIOPEN_CALL(miopenCreateConvProblem, &created, plain.get(),
                  backward ? miopen::Direction::kBackward : miopen::Direction::kForward);
  miopen::Owned<miopen::Problem> problem(created);
  for (const auto& [id, tensor] :
       {std::pair{miopen::TensorId::kX, backward ? y() : x()}, std::pair{miopen::TensorId::kW, w()},
        std::pair{miopen::TensorId::kY, backward ? x() : y()}}) {
    TVM_MIOPEN_CALL(miopenSetProblemTensorDescriptor, created, id, tensor);
  }
  return problem;
}

}  // namespace tvm_miopen
