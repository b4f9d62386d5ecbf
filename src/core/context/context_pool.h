// Gives each thread one context per device and stream, and passes those of finished threads on.
#ifndef TVM_MIOPEN_CORE_CONTEXT_POOL_H_
#define TVM_MIOPEN_CORE_CONTEXT_POOL_H_

#include <memory>
#include <vector>

#include "core/context/context.h"

namespace tvm_miopen {

using Contexts = std::vector<std::unique_ptr<Context>>;

// This thread's context if it has an up-to-date one, else null. Takes no lock.
Context* WarmContext(int device, void* stream);

// This thread's context, up to date and with room for one more plan. The device must be current.
// What follows may allocate and wait, so this refuses a stream that is being captured.
Context& ColdContext(int device, void* stream);

// Has this thread use `contexts` as its own. Returns the former ones, to be put back.
Contexts* SwapThreadContexts(Contexts* contexts);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_CONTEXT_POOL_H_
