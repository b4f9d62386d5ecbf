// What the libraries that plug into tvm-ffi have in common.
#ifndef TVM_MIOPEN_TVM_FFI_H_
#define TVM_MIOPEN_TVM_FFI_H_

#include <tvm/ffi/error.h>
#include <tvm/ffi/function.h>

#include "core/memory/arena.h"
#include "core/rocm/capture_gate.h"
#include "core/rocm/device.h"
#include "core/support/error.h"
#include "core/support/process.h"

namespace tvm_miopen {

// Runs `work`. TVM would report an exception that is not its own as an InternalError.
template <typename Work>
auto WithTvmErrors(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw tvm::ffi::Error(error.kind_name(), error.what(), "");
  }
}

// The same for work that calls ROCm, which must not happen after a fork or during exit.
template <typename Work>
auto UsingRocm(const Work& work) {
  return WithTvmErrors([&] {
    const CallScope call;
    const BetweenCaptures outside_sessions(Arena::Current() == nullptr);
    return work();
  });
}

template <typename Work>
auto UsingDevice(int device, const Work& work) {
  return UsingRocm([&] {
    const DeviceScope scope(device);
    return work();
  });
}

// Whether ROCm devices are served by this package, and not by a runtime built into TVM.
inline bool HasOurRuntime() {
  const auto ours = tvm::ffi::Function::GetGlobal("tvm_miopen_fix.rocm.device_api");
  return ours && ours->same_as(tvm::ffi::Function::GetGlobalRequired("device_api.rocm"));
}

// What TVM has itself stays. Registering a name twice would abort while the library loads.
inline void RegisterIfAbsent(const char* name, const tvm::ffi::Function& function) {
  if (!tvm::ffi::Function::GetGlobal(name)) tvm::ffi::Function::SetGlobal(name, function);
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_TVM_FFI_H_
