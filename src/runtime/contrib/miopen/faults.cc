// The fault flags as packed functions, for TVM 0.14 to 0.19.
#include "core/faults/flags.h"
#include "core/rocm/device.h"
#include "core/support/process.h"
#include "entry_points.h"
#include "packed_function.h"
#include "runtime/common/function_names.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

// (text) -> the flag's address. The operator that asks has made its device current.
template <FaultKind kKind>
void ReturnFlag(const Call& call) {
  const CallScope scope;
  call.Return(PointerValue(FlagFor(kKind, call.Text(0), CurrentDevice(), CurrentStream())));
}

void AfterChecks(const Call& /*call*/) {
  const CallScope scope;
  RaiseFaultUnlessWatched(CurrentDevice(), CurrentStream());
}

// (device), or (device, hipStream_t as a number) for another stream than the current one.
void RaiseFaultOfStream(const Call& call) {
  const CallScope scope;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* stream = call.count() > 1 ? reinterpret_cast<void*>(call.Int(1)) : CurrentStream();
  WaitAndRaiseFault(static_cast<int>(call.Int(0)), stream);
}

}  // namespace

void RegisterFaults() {
  Register(kIndexFlagFunction, ReturnFlag<FaultKind::kIndex>);
  Register(kOverflowFlagFunction, ReturnFlag<FaultKind::kOverflow>);
  Register(kAfterChecksFunction, AfterChecks);
  Register(kRaiseFaultFunction, RaiseFaultOfStream);
}

}  // namespace tvm_miopen::relay
