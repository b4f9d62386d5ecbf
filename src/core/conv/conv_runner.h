// Runs a convolution workload, planning it first if this thread has not met it.
#ifndef TVM_MIOPEN_CORE_CONV_RUNNER_H_
#define TVM_MIOPEN_CORE_CONV_RUNNER_H_

#include "core/conv/descriptors.h"
#include "core/conv/workload.h"

namespace tvm_miopen {

// The device must be current.
void RunConv(const ConvWorkload& workload, const ConvBuffers& buffers, int device, void* stream);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_CONV_RUNNER_H_
