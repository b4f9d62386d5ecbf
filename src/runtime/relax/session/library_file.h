// Opens a library made by `tvm-miopen compile`, for programs that have no Python.
#ifndef TVM_MIOPEN_SESSION_LIBRARY_FILE_H_
#define TVM_MIOPEN_SESSION_LIBRARY_FILE_H_

#include <tvm/ffi/extra/module.h>

#include <string>

#include "signature.h"

namespace tvm_miopen::session {

struct Library {
  ffi::Module module;
  Signature signature;
};

// Loads a private copy, so the file may be replaced or overwritten afterwards.
Library OpenLibrary(const std::string& path);

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_LIBRARY_FILE_H_
