// A layer: a convolution or product with its elementwise epilogue. It runs as one of our tilings,
// or on MIOpen or rocBLAS with the epilogue apart, whichever has won its contest. Attention is a
// layer too, for which only our kernels compete.
#ifndef TVM_MIOPEN_CORE_LAYER_H_
#define TVM_MIOPEN_CORE_LAYER_H_

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/operators.h"

#pragma GCC visibility push(default)
namespace tvm_miopen {

struct LayerResult {
  size_t argument;
  std::vector<int64_t> origin;  // Where in the result the first sum lands.
};

// docs/dev/formats.md explains the fields.
struct LayerDescription {
  std::string key;
  std::string name;
  bool is_attention = false;
  std::optional<ConvParams> conv;    // Of a convolution.
  std::array<bool, 2> transposed{};  // Of a product's factors.
  std::array<size_t, 2> operands{};
  size_t flags = 0;
  DLDataType sums{};
  bool has_epilogue = false;
  std::vector<LayerResult> results;
  std::vector<std::string> tilings;
};

// By argument. Null for one that is not a tensor.
using LayerTensors = std::vector<const DLTensor*>;

// The layer's kernels in its library. They queue their work on the stream of the call.
class LayerKernels {
 public:
  virtual ~LayerKernels() = default;
  virtual void Tiled(size_t tiling, const LayerTensors& tensors) const = 0;
  virtual void Epilogue(const DLTensor& sums, const LayerTensors& tensors) const = 0;
  // Of attention: stores a few of the results, each by the plain formula.
  virtual void Sample(const LayerTensors& tensors) const = 0;
};

struct Choice;

// For one thread. It remembers the choice for each size, so that a warm call takes no lock.
class LayerRunner {
 public:
  explicit LayerRunner(LayerDescription description);

  const LayerDescription& description() const { return description_; }
  int DeviceOf(const LayerTensors& tensors) const;  // Refuses tensors that do not fit the layer.

  void Run(const LayerKernels& kernels, const LayerTensors& tensors, void* stream);

 private:
  const LayerDescription description_;
  std::vector<int64_t> place_;  // The last call's device and operand shapes, to reuse its memory.
  std::map<std::vector<int64_t>, std::shared_ptr<const Choice>> choices_;
};

// What this thread's layers have done so far.
struct LayerTally {
  uint64_t library_calls = 0;
  uint64_t contests = 0;
};
LayerTally& ThreadTally();

// Between the two, this thread holds a contest for each size that has had none. They may be nested.
void BeginWarmUp();
void EndWarmUp();
bool IsWarmingUp();

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_LAYER_H_
