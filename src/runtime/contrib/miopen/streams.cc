// What Python needs to keep TVM's executors right on streams, and their memory bounded.
#include "entry_points.h"
#include "packed_function.h"
#include "runtime/common/hip.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

// () -> the thread's current hipStream_t, as a number
void ReturnCurrentStream(const Call& call) {
  call.Return(IntValue(reinterpret_cast<int64_t>(CurrentStream())));
}

// (device, a hipStream_t as a number). Makes the current stream wait for the work on that one.
void FollowStream(const Call& call) {
  const CallScope scope;
  const DeviceScope device(static_cast<int>(call.Int(0)));
  if (IsCapturing(CurrentStream())) return;
  if (call.Int(1) == 0) {
    rocm::OrderStreams(nullptr, CurrentStream());
  } else {  // Its owner may have destroyed it, and HIP crashes on such a handle.
    hip::Check("hipDeviceSynchronize", hip::Api().hipDeviceSynchronize());
  }
}

// (device) -> bytes
void ReturnFreeMemory(const Call& call) {
  const CallScope scope;
  const DeviceScope device(static_cast<int>(call.Int(0)));
  call.Return(IntValue(static_cast<int64_t>(QueryMemory().available)));
}

}  // namespace

void RegisterStreams() {
  Register("tvm_miopen_fix.stream.current", ReturnCurrentStream);
  Register("tvm_miopen_fix.stream.follow", FollowStream);
  Register("tvm_miopen_fix.free_memory", ReturnFreeMemory);
}

}  // namespace tvm_miopen::relay
