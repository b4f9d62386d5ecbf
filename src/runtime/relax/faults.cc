// The fault flags as packed functions, for TVM 0.25 and later.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>

#include "core/faults/flags.h"
#include "runtime/common/function_names.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen {
namespace {

namespace ffi = tvm::ffi;

struct ViewOfFlag {
  void AllocData(DLTensor* tensor, int64_t* words) const { tensor->data = words; }
  void FreeData(DLTensor* /*tensor*/) const {}
};

// `operand` only tells the device.
template <FaultKind kKind>
ffi::Tensor FlagTensor(DLTensor* operand, const ffi::String& text) {
  const int device = operand->device.device_id;
  void* stream = TVMFFIEnvGetStream(kDLROCM, device);
  // This waits for a session's capture first: with the flags locked, both would wait for ever.
  int64_t* words = UsingDevice(
      device, [&] { return FlagFor(kKind, {text.data(), text.size()}, device, stream); });
  return ffi::Tensor::FromNDAlloc(ViewOfFlag(), ffi::Shape({int64_t{FlagWords().size()}}),
                                  DLDataType{kDLInt, 64, 1}, operand->device, words);
}

// Our runtime looks at the flags in every wait. TVM's own leaves the kernel's device current.
void AfterChecks() {
  static const bool has_our_runtime = HasOurRuntime();
  if (has_our_runtime) return;
  UsingRocm([] {
    const int device = CurrentDevice();
    RaiseFaultUnlessWatched(device, TVMFFIEnvGetStream(kDLROCM, device));
  });
}

void RaiseOnCurrentStream(int device) {
  UsingRocm([&] { WaitAndRaiseFault(device, TVMFFIEnvGetStream(kDLROCM, device)); });
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent(kIndexFlagFunction, ffi::Function::FromTyped(FlagTensor<FaultKind::kIndex>));
  RegisterIfAbsent(kOverflowFlagFunction,
                   ffi::Function::FromTyped(FlagTensor<FaultKind::kOverflow>));
  RegisterIfAbsent(kAfterChecksFunction, ffi::Function::FromTyped(AfterChecks));
  RegisterIfAbsent(kRaiseFaultFunction, ffi::Function::FromTyped(RaiseOnCurrentStream));
}

}  // namespace
}  // namespace tvm_miopen
