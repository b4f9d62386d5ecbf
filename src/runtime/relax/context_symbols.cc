// Lets TVM 0.25 and later releases run each other's libraries. Compiled code calls TVM through
// pointers that the loader fills in by name. The names changed in 0.26, and a null one crashes.
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

namespace tvm_miopen {
namespace {

TVM_FFI_STATIC_INIT_BLOCK() {
  const auto provide = [](const char* name, auto* function) {
    TVM_FFI_CHECK_SAFE_CALL(
        TVMFFIEnvModRegisterContextSymbol(name, reinterpret_cast<void*>(function)));
  };
  provide("__TVMFFIHandleInitOnce", TVMFFIHandleInitOnce);
  provide("__TVMFFIEnvModLookupFromImports", TVMFFIEnvModLookupFromImports);
  provide("__TVMBackendGetFuncFromEnv", TVMFFIEnvModLookupFromImports);  // Its name in 0.25.
}

}  // namespace
}  // namespace tvm_miopen
