// Holds a candidate's results against sums from the host, put through the layer's own epilogue.
// The seeded operands make every sum exact, so even an epilogue with steps must agree. Attention is
// held against a sample of results from its plain formula.
#ifndef TVM_MIOPEN_CORE_LAYER_CHECK_H_
#define TVM_MIOPEN_CORE_LAYER_CHECK_H_

#include <cstddef>
#include <optional>
#include <string>

#include "core/tuning/layer_call.h"

namespace tvm_miopen {

// Runs the candidate once on seeded data, and says what is wrong with its results, if anything.
// It writes none of the call's tensors, and waits for the stream. Throws NoScratchMemory.
// MIOpen's solvers need not be exact, so they have a check of their own.
std::optional<std::string> FindLayerFault(const LayerCall& call, size_t candidate);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_LAYER_CHECK_H_
