// tvm_miopen.h as packed functions, which is how they are reached over TVM's RPC.
#include <tvm_miopen.h>

#include "core/error.h"
#include "entry_points.h"
#include "packed_function.h"

namespace tvm_miopen::relay {
namespace {

void Require(tvm_miopen_status status) {
  if (status == TVM_MIOPEN_OK) return;
  const bool mistake = status == TVM_MIOPEN_VALUE_ERROR;
  throw Error(mistake ? Error::Kind::kValue : Error::Kind::kRuntime, tvm_miopen_last_error());
}

// (name, value)
void Configure(const Call& call) {
  call.ExpectCount(2);
  Require(tvm_miopen_configure(call.Text(0).c_str(), call.Text(1).c_str()));
}

// () -> JSON
void Stats(const Call& call) {
  call.ExpectCount(0);
  const char* json = nullptr;
  Require(tvm_miopen_stats(&json));
  call.Return(TextValue(json));
}

// (path) -> the number of plans
template <tvm_miopen_status (*kTransfer)(const char*, size_t*)>
void TransferPlans(const Call& call) {
  call.ExpectCount(1);
  size_t count = 0;
  Require(kTransfer(call.Text(0).c_str(), &count));
  call.Return(IntValue(static_cast<int64_t>(count)));
}

}  // namespace

void RegisterControl() {
  Register("tvm_miopen_fix.configure", Configure);
  Register("tvm_miopen_fix.stats", Stats);
  Register("tvm_miopen_fix.save_plans", TransferPlans<tvm_miopen_save_plans>);
  Register("tvm_miopen_fix.load_plans", TransferPlans<tvm_miopen_load_plans>);
}

}  // namespace tvm_miopen::relay
