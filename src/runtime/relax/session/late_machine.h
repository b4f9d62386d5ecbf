// TVM's VirtualMachine asks a library for a machine first, and names the device afterwards.
#ifndef TVM_MIOPEN_SESSION_LATE_MACHINE_H_
#define TVM_MIOPEN_SESSION_LATE_MACHINE_H_

#include <tvm/ffi/extra/module.h>

#include <functional>

namespace tvm_miopen::session {

using LibraryForDevice = std::function<tvm::ffi::Module(DLDevice)>;

// A module that acts as a machine, and gets its library when `vm_initialization` is called.
tvm::ffi::Module LateMachine(LibraryForDevice load);

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_LATE_MACHINE_H_
