// SoftmaxForward: any axis, as MIOpen's softmax over the channels of (outer, length, inner, 1).
#include <algorithm>

#include "core/context/run_on_device.h"
#include "core/operators.h"
#include "core/softmax/softmax_runner.h"
#include "core/support/messages.h"
#include "core/support/tensors.h"

namespace tvm_miopen {
namespace {

void CheckSoftmaxTensors(int64_t axis, const DeviceTensor& x, const DeviceTensor& y) {
  y.RequireDeviceOf(x);
  // MIOpen would read any other type as float32.
  if ((x.type != miopen::DataType::kFloat && x.type != miopen::DataType::kHalf) ||
      y.type != x.type) {
    Refuse("MIOpen has no softmax from ", TypeName(x.type), " to ", TypeName(y.type),
           "; use float32 or float16 for both.");
  }
  if (!(y.shape == x.shape)) {
    Refuse("A softmax's output has shape ", y.shape.ToString(), ", but its input has ",
           x.shape.ToString(), ".");
  }
  if (axis < -x.shape.rank || axis >= x.shape.rank) {
    Refuse("A softmax's input of shape ", x.shape.ToString(), " has no axis ", axis, ".");
  }
  if (y.Overlaps(x) && y.data != x.data) {
    Refuse("A softmax's output must be its input, or share no memory with it.");
  }
}

}  // namespace

void SoftmaxForward(SoftmaxKind kind, int64_t axis, const DLTensor& x, const DLTensor& y,
                    void* stream) {
  const DeviceTensor input("input", x), output("output", y);
  CheckSoftmaxTensors(axis, input, output);
  if (input.elements == 0) return;

  const int middle = static_cast<int>(axis < 0 ? axis + input.shape.rank : axis);
  int64_t outer = 1;
  for (int before = 0; before < middle; ++before) outer *= input.shape[before];
  const int64_t slice = input.elements / outer, slice_bytes = input.bytes / outer;
  if (slice > kMaxMiopenSize) {
    Refuse("A softmax over axis ", axis, " of shape ", input.shape.ToString(),
           " is past MIOpen's limit of ", kMaxMiopenSize, " elements. Compute it in tiles.");
  }
  const int64_t per_call = ItemsPerCall(outer, slice_bytes);
  for (int64_t first = 0; first < outer; first += per_call) {
    const SoftmaxWorkload workload{input.type, kind,
                                   static_cast<int32_t>(std::min(per_call, outer - first)),
                                   static_cast<int32_t>(input.shape[middle]),
                                   static_cast<int32_t>(slice / input.shape[middle])};
    const int64_t offset = first * slice_bytes;
    RunOnDevice(workload, input.device, [&] {
      RunSoftmax(workload, input.data + offset, output.data + offset, input.device, stream);
    });
  }
}

}  // namespace tvm_miopen
