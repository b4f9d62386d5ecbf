// Replaces TVM's file of this name. Both functions take (x, y, axis).
#include "core/operators.h"
#include "entry_points.h"
#include "packed_function.h"
#include "runtime/common/function_names.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

template <SoftmaxKind kKind>
void Softmax(const Call& call) {
  call.ExpectCount(3);
  SoftmaxForward(kKind, call.Int(2), call.Tensor(0), call.Tensor(1), CurrentStream());
}

}  // namespace

void RegisterSoftmax() {
  Register(kSoftmaxFunction, Softmax<SoftmaxKind::kPlain>);
  Register(kLogSoftmaxFunction, Softmax<SoftmaxKind::kLog>);
}

}  // namespace tvm_miopen::relay
