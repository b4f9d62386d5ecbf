// Replaces TVM's file of this name. TVM's version picks an algorithm while compiling and trusts it
// in every later process; here the core finds one in the process that runs it.
#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "core/operators.h"
#include "core/support/messages.h"
#include "entry_points.h"
#include "packed_function.h"
#include "runtime/common/conv_arguments.h"
#include "runtime/common/function_names.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

enum Mode { kPlain = 0, kTransposed = 1, kGrouped = 2 };

// What `setup` gives TVM to store. We ignore it; TVM's own runtime takes it for Direct.
constexpr int kStoredAlgorithm = 1;

// TVM's two functions begin alike: mode, dtype, pad_h, pad_w, stride_h, stride_w, dilation_h,
// dilation_w. The dtype is not read: TVM says float whatever the tensors hold.
ConvParams ReadConv2dParams(const Call& call) {
  const int64_t mode = call.Int(0);
  if (mode < kPlain || mode > kGrouped) {
    Refuse("The convolution mode must be 0 (plain), 1 (transposed) or 2 (grouped), not ", mode,
           ".");
  }
  ConvParams params;
  params.transposed = mode == kTransposed;
  for (int axis = 0; axis < 2; ++axis) {
    params.axes[axis].padding = call.Int(2 + axis);
    params.axes[axis].stride = call.Int(4 + axis);
    params.axes[axis].dilation = call.Int(6 + axis);
  }
  return params;
}

// Shapes that imply no group count give 1, which the core then refuses by name.
int64_t GroupsOf(const DLTensor& activations, const DLTensor& w) {
  if (activations.ndim < 2 || w.ndim < 2 || w.shape[1] <= 0) return 1;
  return std::max<int64_t>(activations.shape[1] / w.shape[1], 1);
}

// (..., x0..x3, w0..w3, groups, int32* out_shape) -> algorithm. It needs no GPU.
void Conv2dSetup(const Call& call) {
  call.ExpectCount(18);
  ConvParams params = ReadConv2dParams(call);
  params.groups = call.Int(16);
  const std::vector<int64_t> x{call.Int(8), call.Int(9), call.Int(10), call.Int(11)};
  std::vector<int64_t> w{call.Int(12), call.Int(13), call.Int(14), call.Int(15)};
  // TVM defines w1 as the channels of all groups, yet its Python side passes the weights' own.
  if (!params.transposed && params.groups > 1 && w[1] == x[1]) w[1] /= params.groups;

  const std::vector<int64_t> y = ConvOutputShape(params, x, w);
  if (*std::max_element(y.begin(), y.end()) > std::numeric_limits<int32_t>::max()) {
    Refuse("The convolution's output shape does not fit in 32 bits.");
  }
  std::copy(y.begin(), y.end(), static_cast<int32_t*>(call.Pointer(17)));
  call.Return(IntValue(kStoredAlgorithm));
}

// (..., algorithm, x, w, y)
void Conv2dForward(const Call& call) {
  call.ExpectCount(12);
  ConvParams params = ReadConv2dParams(call);
  const DLTensor& x = call.Tensor(9);
  const DLTensor& w = call.Tensor(10);
  const DLTensor& y = call.Tensor(11);
  params.groups = GroupsOf(params.transposed ? y : x, w);
  ConvForward(params, x, w, y, CurrentStream());
}

// (x, w, y, then the integers of conv_arguments.h)
ConvParams ReadConvParams(const Call& call) {
  constexpr int kTensors = 3;
  const int count = ValidConvIntegerCount(call.count() - kTensors);
  call.ExpectCount(kTensors + count);
  return ConvParamsFrom(count, [&](int index) { return call.Int(kTensors + index); });
}

void AnyConvForward(const Call& call) {
  const ConvParams params = ReadConvParams(call);
  ConvForward(params, call.Tensor(0), call.Tensor(1), call.Tensor(2), CurrentStream());
}

// In compiled code, TVM labels the bfloat16 tensors that it passes as float32.
void Bfloat16ConvForward(const Call& call) {
  const ConvParams params = ReadConvParams(call);
  std::array<DLTensor, 3> tensors{call.Tensor(0), call.Tensor(1), call.Tensor(2)};
  for (DLTensor& tensor : tensors) tensor.dtype = {kDLBfloat, 16, 1};
  ConvForward(params, tensors[0], tensors[1], tensors[2], CurrentStream());
}

}  // namespace

void RegisterConvolutions() {
  Register("tvm.contrib.miopen.conv2d.setup", Conv2dSetup);
  Register("tvm.contrib.miopen.conv2d.forward", Conv2dForward);
  Register(kConvFunction, AnyConvForward);
  Register("tvm_miopen_fix.conv.forward_bfloat16", Bfloat16ConvForward);
}

}  // namespace tvm_miopen::relay
