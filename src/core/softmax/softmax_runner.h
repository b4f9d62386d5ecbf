// Runs a softmax workload, and steers around the faults that some MIOpen releases have in it.
#ifndef TVM_MIOPEN_CORE_SOFTMAX_RUNNER_H_
#define TVM_MIOPEN_CORE_SOFTMAX_RUNNER_H_

#include "core/conv/workload.h"

namespace tvm_miopen {

// The device must be current. `y` may be `x`.
void RunSoftmax(const SoftmaxWorkload& workload, const void* x, void* y, int device, void* stream);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_SOFTMAX_RUNNER_H_
