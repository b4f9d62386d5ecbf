// Streams for sessions, which TVM 0.14 to 0.19 cannot make on ROCm.
#include "core/context/private_stream.h"
#include "core/rocm/device.h"
#include "core/support/process.h"
#include "entry_points.h"
#include "packed_function.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

PrivateStream* StreamOf(const Call& call) { return static_cast<PrivateStream*>(call.Pointer(0)); }

// (device) -> handle. TVM's rocBLAS uses the null stream, which a blocking one takes turns with.
void CreateStream(const Call& call) {
  const CallScope scope;
  const DeviceScope device(static_cast<int>(call.Int(0)));
  call.Return(PointerValue(new PrivateStream(hip::StreamKind::kBlocking)));
}

// (handle, device)
void DestroyStream(const Call& call) {
  const CallScope scope;
  const DeviceScope device(static_cast<int>(call.Int(1)));
  delete StreamOf(call);
}

// (handle) -> hipStream_t
void EnterStream(const Call& call) {
  StreamOf(call)->Enter();
  call.Return(PointerValue(StreamOf(call)->get()));
}

// (handle)
void LeaveStream(const Call& call) { StreamOf(call)->Leave(); }

// () -> the thread's current hipStream_t, as a number
void ReturnCurrentStream(const Call& call) {
  call.Return(IntValue(reinterpret_cast<int64_t>(CurrentStream())));
}

}  // namespace

void RegisterPrivateStreams() {
  Register("tvm_miopen_fix.stream.create", CreateStream);
  Register("tvm_miopen_fix.stream.destroy", DestroyStream);
  Register("tvm_miopen_fix.stream.enter", EnterStream);
  Register("tvm_miopen_fix.stream.leave", LeaveStream);
  Register("tvm_miopen_fix.stream.current", ReturnCurrentStream);
}

}  // namespace tvm_miopen::relay
