#include "core/rocm/hip_api.h"

#include "core/rocm/hazards.h"
#include "core/support/messages.h"
#include "core/support/process.h"

namespace tvm_miopen::hip {

const Functions& Api() {
  static const Functions functions = [] {
    const Functions opened;
    if (const auto clash = ClashingLlvm(opened.library.file()))
      Warn(clash->problem, ' ', clash->fix);
    NoteRocmOpened();
    return opened;
  }();
  return functions;
}

void ThrowStatus(const char* function, Status status) {
  Api().hipGetLastError();  // Or the next library to ask would take the error for its own.
  Fail(function, " returned \"", Api().hipGetErrorString(status), "\" (", static_cast<int>(status),
       "). `tvm-miopen doctor` checks the GPU and its driver.");
}

}  // namespace tvm_miopen::hip
