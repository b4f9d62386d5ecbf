// Libraries for several architectures, as docs/dev/formats.md lays them out.
#ifndef TVM_MIOPEN_SESSION_VARIANTS_H_
#define TVM_MIOPEN_SESSION_VARIANTS_H_

#include <tvm/ffi/extra/module.h>

namespace tvm_miopen::session {

// The library's variant for this GPU, newly loaded. A library for one architecture is its own.
tvm::ffi::Module VariantFor(tvm::ffi::Module library, DLDevice device);

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_VARIANTS_H_
