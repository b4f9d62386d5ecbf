// `tvm_miopen_fix.layer(description, tiled, [epilogue or sample,] *arguments)`, as
// docs/dev/formats.md has it.
#include "core/tuning/layer.h"

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/json.h>

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/support/messages.h"
#include "core/support/per_thread.h"
#include "runtime/common/conv_arguments.h"
#include "runtime/common/function_names.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen {
namespace {

namespace ffi = tvm::ffi;

using JsonFields = ffi::Map<ffi::String, ffi::Any>;

template <typename Item>
std::vector<Item> ListOf(const ffi::Any& list) {
  std::vector<Item> items;
  for (const ffi::Any& item : list.cast<ffi::Array<ffi::Any>>()) items.push_back(item.cast<Item>());
  return items;
}

void ReadOperator(const JsonFields& fields, LayerDescription& layer) {
  const auto kind = fields.at("operator").cast<std::string>();
  const auto integers = ListOf<int64_t>(fields.at("integers"));
  const auto count = static_cast<int>(integers.size());
  if (kind == "conv" && count == ValidConvIntegerCount(count)) {
    layer.conv = ConvParamsFrom(count, [&](int index) { return integers[index]; });
  } else if (kind == "matmul" && count == 2) {
    layer.transposed = {integers[0] != 0, integers[1] != 0};
  } else if (kind == "attention" && count == 0) {
    layer.is_attention = true;
  } else {
    Refuse("There is no operator ", kind, " with ", count, " integers.");
  }
}

LayerDescription ParseLayer(const std::string& text) try {
  const auto fields = ffi::json::Parse(text).cast<JsonFields>();
  LayerDescription layer;
  layer.key = fields.at("key").cast<std::string>();
  layer.name = fields.at("name").cast<std::string>();
  ReadOperator(fields, layer);
  const auto operands = ListOf<size_t>(fields.at("operands"));
  layer.operands = {operands.at(0), operands.at(1)};
  layer.flags = fields.at("flags").cast<size_t>();
  layer.sums = ffi::StringToDLDataType(fields.at("sums").cast<ffi::String>());
  layer.has_epilogue = fields.at("epilogue").cast<bool>();
  for (const JsonFields& result : ListOf<JsonFields>(fields.at("results"))) {
    layer.results.push_back(
        {result.at("argument").cast<size_t>(), ListOf<int64_t>(result.at("origin"))});
  }
  layer.tilings = ListOf<std::string>(fields.at("tilings"));
  return layer;
} catch (const std::exception&) {
  Refuse(
      "This tvm-miopen-fix cannot read the description of a layer. Upgrade it, or compile the "
      "model again: ",
      text);
}

// A thread's layers, by their descriptions. Parsing one costs far more than launching it.
class ThreadLayers {
 public:
  LayerRunner& RunnerFor(std::string_view description) {
    constexpr size_t kMostLayers = 8192;  // Libraries are unloaded without notice.
    if (const auto found = entries_.find(description); found != entries_.end())
      return found->second->runner;
    if (entries_.size() >= kMostLayers) entries_.clear();
    auto entry = std::make_unique<Entry>(description);
    const std::string_view kept = entry->description;
    return entries_.emplace(kept, std::move(entry)).first->second->runner;
  }

 private:
  struct Entry {
    explicit Entry(std::string_view text) : description(text), runner(ParseLayer(description)) {}
    const std::string description;
    LayerRunner runner;
  };

  std::unordered_map<std::string_view, std::unique_ptr<Entry>> entries_;
};

class PackedKernels final : public LayerKernels {
 public:
  // `values` are the functions and then the arguments.
  PackedKernels(const ffi::AnyView* values, int count, const LayerDescription& layer)
      : functions_(values), arguments_(values + 1 + (layer.has_epilogue || layer.is_attention)) {
    if (count <= arguments_ - values) Refuse("A layer needs its functions and their arguments.");
    tensors_.reserve(count);
    for (const ffi::AnyView* value = arguments_; value != values + count; ++value) {
      tensors_.push_back(value->try_cast<DLTensor*>().value_or(nullptr));
    }
  }

  const LayerTensors& tensors() const { return tensors_; }

  void Tiled(size_t tiling, const LayerTensors& tensors) const override {
    Call(functions_[0], {static_cast<int64_t>(tiling)}, tensors);
  }

  void Epilogue(const DLTensor& sums, const LayerTensors& tensors) const override {
    Call(functions_[1], {const_cast<DLTensor*>(&sums)}, tensors);
  }

  void Sample(const LayerTensors& tensors) const override { Call(functions_[1], {}, tensors); }

 private:
  void Call(ffi::AnyView function, std::initializer_list<ffi::AnyView> leading,
            const LayerTensors& tensors) const {
    std::vector<ffi::AnyView> values;
    values.reserve(1 + tensors.size());
    values.assign(leading);
    for (size_t index = 0; index < tensors.size(); ++index) {
      const bool is_replaced = tensors[index] != tensors_[index];
      values.push_back(is_replaced ? ffi::AnyView(const_cast<DLTensor*>(tensors[index]))
                                   : arguments_[index]);
    }
    ffi::Any ignored;
    function.cast<ffi::Function>().CallPacked(values.data(), static_cast<int32_t>(values.size()),
                                              &ignored);
  }

  const ffi::AnyView* functions_;
  const ffi::AnyView* arguments_;
  LayerTensors tensors_;
};

void RunLayer(const ffi::AnyView* values, int count, ffi::Any* /*result*/) {
  UsingRocm([&] {
    if (count == 0) Refuse("A layer needs its description.");
    const auto description = values[0].cast<ffi::String>();
    LayerRunner& runner =
        PerThread<ThreadLayers>().RunnerFor({description.data(), description.size()});
    const PackedKernels kernels(values + 1, count - 1, runner.description());
    const int device = runner.DeviceOf(kernels.tensors());
    runner.Run(kernels, kernels.tensors(), TVMFFIEnvGetStream(kDLROCM, device));
  });
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent(kLayerFunction, ffi::Function::FromPacked(RunLayer));
}

}  // namespace
}  // namespace tvm_miopen
