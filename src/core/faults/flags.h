// Turns what kernels find wrong into errors: an index out of range, or an overflow of float16.
// A kernel raises a flag in the host's memory, and the host looks after it has waited for the
// stream. So a good run costs no wait, and can be captured in a HIP graph.
#ifndef TVM_MIOPEN_CORE_FAULT_FLAGS_H_
#define TVM_MIOPEN_CORE_FAULT_FLAGS_H_

#include <cstdint>
#include <string_view>

#include "core/faults/check.h"

#pragma GCC visibility push(default)
namespace tvm_miopen {

// Returns the flag of a check, for the kernel that is queued next on `stream`. The device must be
// current. Throws if an earlier run has raised this flag, and nobody has looked since.
int64_t* FlagFor(FaultKind kind, std::string_view text, int device, void* stream);

// Call it after waiting for `stream`. Throws Error, once, if a kernel there has met a fault.
void RaiseFault(int device, void* stream);

// The same, but it does the waiting, unless the stream has no flags.
void WaitAndRaiseFault(int device, void* stream);

// The same, but it waits only if a kernel that has run by now has met a fault.
void RaiseFaultSoFar(int device, void* stream);

// Call it after queuing kernels that have flags. Until the program has called one of the
// functions above for this stream, nobody may ever look, so this waits and throws at once.
void RaiseFaultUnlessWatched(int device, void* stream);

// Frees the flags of a stream that is about to be destroyed.
void FreeFlagsOf(void* stream);

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_FAULT_FLAGS_H_
