// The parts of a loaded library that TVM's virtual machine runs.
#ifndef TVM_MIOPEN_SESSION_EXECUTABLE_H_
#define TVM_MIOPEN_SESSION_EXECUTABLE_H_

#include <tvm/ffi/extra/module.h>
#include <tvm/runtime/vm/vm.h>

#include <string_view>

#include "core/support/messages.h"

namespace tvm_miopen::session {

namespace ffi = tvm::ffi;
namespace vm = tvm::runtime::vm;

inline vm::VMExecutable& ExecutableOf(const ffi::Module& library) {
  if (std::string_view(library->kind()) != "relax.VMExecutable") {
    Refuse("This library holds no model for TVM's Relax virtual machine.");
  }
  return static_cast<vm::VMExecutable&>(*library.operator->());
}

inline ffi::Function FunctionOf(const ffi::Module& module, const char* name) {
  const auto function = module->GetFunction(name);
  if (!function || *function == nullptr) Refuse("This library has no function ", name, ".");
  return *function;
}

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_EXECUTABLE_H_
