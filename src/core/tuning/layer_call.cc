#include "core/tuning/layer_call.h"

#include <algorithm>

#include "core/conv/conv_geometry.h"
#include "core/memory/pool.h"
#include "core/rocm/hip_api.h"
#include "core/support/messages.h"
#include "core/support/tensors.h"

namespace tvm_miopen {

bool LayerCall::IsEmpty() const {
  const auto is_empty = [&](const LayerResult& result) {
    return BytesOf(*tensors[result.argument]) == 0;
  };
  return BytesOf(operand(0)) == 0 || BytesOf(operand(1)) == 0 ||
         std::all_of(layer.results.begin(), layer.results.end(), is_empty);
}

LayerSizes LayerCall::Sizes() const {
  return {Shape::Of(operand(0)).ToVector(), Shape::Of(operand(1)).ToVector()};
}

ConvWorkload LayerCall::Workload() const {
  const DeviceTensor x("input", operand(0));
  const ConvParams& params = layer.conv.value();  // NOLINT(bugprone-unchecked-optional-access)
  ConvWorkload workload = ConvGeometry(params, x.shape, Shape::Of(operand(1))).Workload(x.type);
  workload.batch = static_cast<int32_t>(std::min(x.shape[0], kMaxMiopenSize));
  return workload;
}

ProductGeometry LayerCall::Product() const {
  return {{operand(0), layer.transposed[0]}, {operand(1), layer.transposed[1]}};
}

std::vector<int64_t> LayerCall::SumsShape() const {
  if (layer.is_attention) return Shape::Of(*tensors[layer.results.front().argument]).ToVector();
  const LayerSizes sizes = Sizes();
  return layer.conv ? ConvOutputShape(*layer.conv, sizes.first, sizes.second)
                    : Product().output_shape();
}

DLTensor LayerCall::Sums(const std::vector<int64_t>& shape, void* data) const {
  return {data,
          operand(0).device,
          static_cast<int>(shape.size()),
          layer.sums,
          const_cast<int64_t*>(shape.data()),
          nullptr,
          0};
}

void LayerCall::RunLibrary(const DLTensor& sums, ConvTerms terms) const {
  const DLTensor& output = layer.has_epilogue ? sums : *tensors[layer.results.front().argument];
  for (const DLTensor* tensor : {&operand(0), &operand(1), &output})
    pool::NoteUse(tensor->data, stream);
  if (layer.conv) {
    ConvForward(*layer.conv, operand(0), operand(1), output, stream, terms);
  } else {
    Matmul({operand(0), layer.transposed[0]}, {operand(1), layer.transposed[1]}, output, stream);
  }
  if (layer.has_epilogue) kernels.Epilogue(sums, tensors);
}

Trial::Trial(const LayerCall& real)
    : tensors_(real.tensors),
      call_{real.layer, real.kernels, tensors_, real.stream},
      sums_shape_(real.SumsShape()),
      sums_(real.Sums(sums_shape_, nullptr)) {
  for (size_t flag = 0; flag < real.layer.flags; ++flag) Replace(flag, 0);
}

void* Trial::Replace(size_t argument, int fill) {
  DLTensor& tensor = replacements_.emplace_back(*tensors_[argument]);
  tensor.data = Allocate(BytesOf(tensor));
  tensor.byte_offset = 0;
  TVM_MIOPEN_CALL_HIP(hipMemsetAsync, tensor.data, fill, BytesOf(tensor), call_.stream);
  tensors_[argument] = &tensor;
  return tensor.data;
}

const DLTensor& Trial::sums() {
  if (!sums_.data) sums_.data = Allocate(BytesOf(sums_));
  return sums_;
}

void Trial::Run(size_t candidate, ConvEffort effort) {
  if (candidate != call_.library()) return call_.kernels.Tiled(candidate, tensors_);
  call_.RunLibrary(call_.layer.has_epilogue ? sums() : sums_, {effort, /*is_trial=*/true});
}

void* Trial::Allocate(size_t bytes) {
  if (memory_.emplace_back(TryAllocate(bytes))) return memory_.back().get();
  throw NoScratchMemory(
      Error::Kind::kRuntime,
      Text("rocm:", call_.device(), " is out of memory: ", bytes, " more bytes were needed."));
}

}  // namespace tvm_miopen
