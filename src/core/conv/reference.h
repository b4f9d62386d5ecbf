// What a convolution should give, for a sample of its outputs, computed on the host.
#ifndef TVM_MIOPEN_CORE_REFERENCE_H_
#define TVM_MIOPEN_CORE_REFERENCE_H_

#include <cstdint>
#include <vector>

#include "core/conv/workload.h"
#include "core/support/host_tensor.h"

namespace tvm_miopen {

struct ReferenceOutput {
  int64_t index;  // In memory order.
  double value = 0;

  // What rounding errors grow with.
  double weight_norm = 0;    // Of the whole filter: Winograd and FFT mix in the taps on padding.
  double factor_volume = 0;  // The sum of the magnitudes of all factors.
};

// In order of index. The sample is the same at each call, and favours the borders. Small outputs
// are computed whole.
std::vector<ReferenceOutput> SampleReference(const ConvWorkload& workload, const HostTensor& x,
                                             const HostTensor& w);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_REFERENCE_H_
