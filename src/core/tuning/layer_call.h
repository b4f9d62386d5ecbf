// One call of a layer, and the way to run each of its candidates.
#ifndef TVM_MIOPEN_CORE_LAYER_CALL_H_
#define TVM_MIOPEN_CORE_LAYER_CALL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "core/conv/conv_runner.h"
#include "core/matmul/product_geometry.h"
#include "core/rocm/device.h"
#include "core/tuning/layer.h"
#include "core/tuning/outcome.h"

namespace tvm_miopen {

inline const char* LibraryName(const LayerDescription& layer) {
  return layer.conv ? "MIOpen" : "rocBLAS";
}

// Candidates are numbered: the tilings, and then the library, which attention lacks.
struct LayerCall {
  const LayerDescription& layer;
  const LayerKernels& kernels;
  const LayerTensors& tensors;
  void* stream;

  size_t library() const { return layer.tilings.size(); }
  const DLTensor& operand(size_t which) const { return *tensors[layer.operands.at(which)]; }
  int device() const { return operand(0).device.device_id; }
  bool IsEmpty() const;
  LayerSizes Sizes() const;

  ConvWorkload Workload() const;    // Of a convolution.
  ProductGeometry Product() const;  // Of a product.
  std::vector<int64_t> SumsShape() const;
  DLTensor Sums(const std::vector<int64_t>& shape, void* data) const;

  // With the epilogue. A layer that has none does not touch `sums`.
  void RunLibrary(const DLTensor& sums, ConvTerms terms) const;
};

struct NoScratchMemory : Error {
  using Error::Error;
};

// A call in a contest. It has flags of its own, so that it raises none for the user, and it may
// have other tensors of its own. Its memory is in no pool or arena, and may throw NoScratchMemory.
class Trial {
 public:
  explicit Trial(const LayerCall& real);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  const LayerCall& call() const { return call_; }

  // Gives an argument new memory, in which every byte is `fill`.
  void* Replace(size_t argument, int fill);
  const DLTensor& sums();

  void Run(size_t candidate, ConvEffort effort);

 private:
  void* Allocate(size_t bytes);

  LayerTensors tensors_;
  const LayerCall call_;
  const std::vector<int64_t> sums_shape_;
  DLTensor sums_;
  std::deque<DLTensor> replacements_;
  std::vector<DeviceMemory> memory_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_LAYER_CALL_H_
