// All that TVM 0.14 to 0.19 do not offer alike through their C API.
#ifndef TVM_MIOPEN_TVM_VERSIONS_H_
#define TVM_MIOPEN_TVM_VERSIONS_H_

#include <string>

#include "packed_function.h"

namespace tvm_miopen::relay {

// The hipStream_t on which TVM launches this thread's kernels now.
void* CurrentStream();

// Unlike TVM's own function, this is seen by CurrentStream() even where TVM hides its stream.
void SetCurrentStream(int device, void* stream) noexcept;

// The kernels of one of TVM's ROCm modules. Empty when TVM does not give them.
std::string CodeObjectOf(Value module);

}  // namespace tvm_miopen::relay

#endif  // TVM_MIOPEN_TVM_VERSIONS_H_
