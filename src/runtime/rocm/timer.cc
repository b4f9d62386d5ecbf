// Times work on the GPU's own clock, for `time_evaluator`.
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/runtime/timer.h>

#include "runtime/common/hip.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen::rocm {
namespace {

class EventTimer final : public tvm::runtime::TimerNode {
 public:
  // `device` must be current.
  explicit EventTimer(int device) : device_(device) {}

  void Start() override { Record(start_); }

  void Stop() override { Record(stop_); }

  int64_t SyncAndGetElapsedNanos() override {
    return UsingDevice(device_, [&] {
      float milliseconds = 0;
      TVM_MIOPEN_CALL_RUNTIME(hipEventSynchronize, stop_.get());
      TVM_MIOPEN_CALL_RUNTIME(hipEventElapsedTime, &milliseconds, start_.get(), stop_.get());
      return static_cast<int64_t>(milliseconds * 1e6);
    });
  }

  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("tvm_miopen_fix.EventTimer", EventTimer, TimerNode);

 private:
  void Record(const Event& event) const {
    UsingDevice(device_, [&] {
      TVM_MIOPEN_CALL_RUNTIME(hipEventRecord, event.get(), TVMFFIEnvGetStream(kDLROCM, device_));
    });
  }

  const int device_;
  const Event start_ = MakeEvent();
  const Event stop_ = MakeEvent();
};

tvm::runtime::Timer MakeTimer(DLDevice device) {
  return UsingDevice(device.device_id, [&] {
    return tvm::runtime::Timer(tvm::ffi::make_object<EventTimer>(device.device_id));
  });
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent("runtime.timer.rocm", tvm::ffi::Function::FromTyped(MakeTimer));
}

}  // namespace
}  // namespace tvm_miopen::rocm
