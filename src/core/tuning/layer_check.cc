#include "core/tuning/layer_check.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/conv/reference.h"
#include "core/conv/solver_check.h"
#include "core/rocm/hip_api.h"
#include "core/support/float_format.h"
#include "core/support/messages.h"
#include "core/support/tensors.h"

namespace tvm_miopen {
namespace {

constexpr char kUnwritten = '\xff';  // In every floating type, a NaN that no arithmetic gives.
constexpr int64_t kOtherPeriod = 65537;

bool IsResult(const LayerDescription& layer, size_t argument) {
  return std::any_of(layer.results.begin(), layer.results.end(),
                     [&](const LayerResult& result) { return result.argument == argument; });
}

HostTensor SeedArgument(Trial& trial, size_t argument, int64_t period, int halvings = 0) {
  const DeviceTensor tensor("input", *trial.call().tensors[argument]);
  HostTensor values = HostTensor::Seeded(tensor.type, tensor.elements, period, halvings);
  values.Upload(trial.Replace(argument, 0), trial.call().stream);
  return values;
}

// The call's own data could be NaN, or so large that it hides the sums.
void SeedInputs(Trial& trial, bool with_operands) {
  const LayerDescription& layer = trial.call().layer;
  for (size_t index = layer.flags; index < trial.call().tensors.size(); ++index) {
    const DLTensor* tensor = trial.call().tensors[index];
    const bool is_operand = index == layer.operands[0] || index == layer.operands[1];
    if (tensor && tensor->device.device_type == kDLROCM && FloatFormat::Of(tensor->dtype) &&
        tensor->dtype.bits <= 32 && BytesOf(*tensor) > 0 && (with_operands || !is_operand) &&
        !IsResult(layer, index)) {
      SeedArgument(trial, index, kOtherPeriod + 2 * static_cast<int64_t>(index));
    }
  }
}

// The weights are scaled so that sums are about 1, where activations are not flat.
std::vector<ReferenceOutput> SeedOperands(Trial& trial) {
  constexpr int kMostHalvings = 12;
  const LayerCall& call = trial.call();
  const auto [first, second] = call.layer.operands;
  const int64_t products = call.layer.conv
                               ? call.Workload().weight_elements() / call.Workload().output_channels
                               : call.Product().inner_size();
  const int halvings = std::min(std::ilogb(products) / 2 + 1, kMostHalvings);
  const HostTensor x = SeedArgument(trial, first, kInputPeriod);
  const HostTensor w = first == second ? x : SeedArgument(trial, second, kWeightPeriod, halvings);
  return call.layer.conv ? SampleReference(call.Workload(), x, w)
                         : call.Product().SampleReference(x, w);
}

// Writes the sampled sums among zeros, and returns the indices of those that their type holds.
std::vector<int64_t> UploadSums(const std::vector<ReferenceOutput>& sample, const DLTensor& sums,
                                FloatFormat format, void* stream) {
  const int64_t elements = Shape::Of(sums).elements(), size = format.bits / 8;
  std::vector<int64_t> exact;
  auto output = sample.begin();
  for (int64_t first = 0; first < elements; first += kOutputsPerCopy) {
    const int64_t count = std::min(kOutputsPerCopy, elements - first);
    std::vector<char> bytes(count * size);
    for (; output != sample.end() && output->index < first + count; ++output) {
      if (format.WriteExactly(output->value, &bytes[(output->index - first) * size]))
        exact.push_back(output->index);
    }
    TVM_MIOPEN_CALL_HIP(hipMemcpyWithStream, static_cast<char*>(sums.data) + first * size,
                        bytes.data(), bytes.size(), hip::CopyKind::kHostToDevice, stream);
  }
  return exact;
}

// Where the sums of those indices land in a result, in order. Some may fall outside it.
std::vector<int64_t> PlacesIn(Shape result, const std::vector<int64_t>& origin, Shape sums,
                              const std::vector<int64_t>& indices) {
  if (result.rank != sums.rank || origin.size() != static_cast<size_t>(sums.rank)) {
    Refuse("A layer with sums of shape ", sums.ToString(), " cannot have a result of shape ",
           result.ToString(), ".");
  }
  std::vector<int64_t> places;
  for (int64_t rest : indices) {
    int64_t place = 0, step = 1;
    bool is_inside = true;
    for (int axis = sums.rank - 1; axis >= 0; rest /= sums[axis], step *= result[axis], --axis) {
      const int64_t position = rest % sums[axis] + origin[axis];
      is_inside &= position >= 0 && position < result[axis];
      place += position * step;
    }
    if (is_inside) places.push_back(place);
  }
  return places;
}

struct SampledValue {
  int64_t place;
  double actual, expected;
};

// The two epilogues may round differently, by an amount that goes with the size of their terms.
std::optional<std::string> FirstOutlier(const std::vector<SampledValue>& values, double tolerance,
                                        double least_size = 0) {
  std::vector<double> sizes;
  for (const SampledValue& value : values) {
    if (std::isnormal(value.expected)) sizes.push_back(std::abs(value.expected));
  }
  std::sort(sizes.begin(), sizes.end());
  const double typical = sizes.empty() ? 1 : std::max(sizes[sizes.size() / 2], least_size);
  for (const auto& [place, actual, expected] : values) {
    const bool agrees =
        std::isfinite(expected)
            ? std::abs(actual - expected) <= tolerance * std::max(std::abs(expected), typical)
            : actual == expected || (std::isnan(actual) && std::isnan(expected));
    if (!agrees) return Text("output ", place, " is ", actual, " instead of ", expected);
  }
  return std::nullopt;
}

std::vector<char> Download(const void* from, int64_t offset, int64_t count, void* stream) {
  std::vector<char> bytes(count);
  TVM_MIOPEN_CALL_HIP(hipMemcpyWithStream, bytes.data(), static_cast<const char*>(from) + offset,
                      bytes.size(), hip::CopyKind::kDeviceToHost, stream);
  return bytes;
}

bool IsWritten(const char* element, int64_t size) {
  return std::count(element, element + size, kUnwritten) < size;
}

// `expected` has the layout of `actual`. Its values count only at `places`.
std::optional<std::string> CompareResult(const DLTensor& actual, const void* expected,
                                         const std::vector<int64_t>& places,
                                         FloatFormat sums_format, void* stream) {
  const std::optional<FloatFormat> format = FloatFormat::Of(actual.dtype);
  const int64_t elements = Shape::Of(actual).elements(), size = (actual.dtype.bits + 7) / 8;
  std::vector<SampledValue> values;
  auto place = places.begin();
  for (int64_t first = 0; first < elements; first += kOutputsPerCopy) {
    const int64_t count = std::min(kOutputsPerCopy, elements - first);
    const std::vector<char> ours = Download(actual.data, first * size, count * size, stream);
    const std::vector<char> right = Download(expected, first * size, count * size, stream);
    for (int64_t index = 0; format && index < count; ++index) {
      const bool written = IsWritten(&ours[index * size], size);
      if (written == IsWritten(&right[index * size], size)) continue;
      return Text("output ", first + index,
                  written ? " is outside the layer's part, but is written" : " is not written");
    }
    for (; place != places.end() && *place < first + count; ++place) {
      const int64_t offset = (*place - first) * size;
      if (format) {
        values.push_back({*place, format->Read(&ours[offset]), format->Read(&right[offset])});
      } else if (std::memcmp(&ours[offset], &right[offset], size) != 0) {
        return Text("output ", *place, " is wrong");
      }
    }
  }
  return format ? FirstOutlier(values, std::max(format->tolerance(), sums_format.tolerance()))
                : std::nullopt;
}

std::optional<std::string> FaultOnSeededData(const LayerCall& real, size_t candidate) {
  const LayerDescription& layer = real.layer;
  const std::optional<FloatFormat> sums_format = FloatFormat::Of(layer.sums);
  if (!sums_format) Refuse("The sums of the layer ", layer.name, " must have a floating type.");
  Trial trial(real);
  SeedInputs(trial, /*with_operands=*/false);
  const std::vector<ReferenceOutput> sample = SeedOperands(trial);
  for (const LayerResult& result : layer.results) trial.Replace(result.argument, kUnwritten);
  trial.Run(candidate, ConvEffort::kAsSet);
  const LayerTensors actual = trial.call().tensors;

  const DLTensor& sums = trial.sums();
  const std::vector<int64_t> indices = UploadSums(sample, sums, *sums_format, real.stream);
  if (layer.has_epilogue) {
    for (const LayerResult& result : layer.results) trial.Replace(result.argument, kUnwritten);
    real.kernels.Epilogue(sums, trial.call().tensors);
  }
  for (const LayerResult& result : layer.results) {
    const DLTensor& tensor = *actual[result.argument];
    const DLTensor& expected = layer.has_epilogue ? *trial.call().tensors[result.argument] : sums;
    if (BytesOf(tensor) != BytesOf(expected))
      Refuse("The result of the layer ", layer.name, " does not have the size of its sums.");
    const auto places = PlacesIn(Shape::Of(tensor), result.origin, Shape::Of(sums), indices);
    if (auto fault = CompareResult(tensor, expected.data, places, *sums_format, real.stream))
      return fault;
  }
  return std::nullopt;
}

std::optional<std::string> FaultInAttention(const LayerCall& real, size_t candidate) {
  constexpr double kTolerance = 0.02;  // A large mask leaves few bits of a score. Faults are gross.
  constexpr double kLeastSize = 0.1;   // A mean of the seeded values may cancel.
  const size_t argument = real.layer.results.front().argument;
  const DLTensor& result = *real.tensors[argument];
  const std::optional<FloatFormat> format = FloatFormat::Of(result.dtype),
                                   of_weights = FloatFormat::Of(real.layer.sums);
  if (!format || !of_weights) Refuse("The layer ", real.layer.name, " must have floating types.");
  Trial trial(real);
  SeedInputs(trial, /*with_operands=*/true);
  const void* actual = trial.Replace(argument, kUnwritten);
  trial.Run(candidate, ConvEffort::kAsSet);
  const void* sample = trial.Replace(argument, kUnwritten);
  real.kernels.Sample(trial.call().tensors);

  const int64_t elements = Shape::Of(result).elements(), size = format->bits / 8;
  std::vector<SampledValue> values;
  for (int64_t first = 0; first < elements; first += kOutputsPerCopy) {
    const int64_t count = std::min(kOutputsPerCopy, elements - first);
    const std::vector<char> ours = Download(actual, first * size, count * size, real.stream);
    const std::vector<char> right = Download(sample, first * size, count * size, real.stream);
    for (int64_t index = 0; index < count; ++index) {
      const char *own = &ours[index * size], *plain = &right[index * size];
      if (!IsWritten(own, size)) return Text("output ", first + index, " is not written");
      if (IsWritten(plain, size))
        values.push_back({first + index, format->Read(own), format->Read(plain)});
    }
  }
  return FirstOutlier(values, std::max({kTolerance, format->tolerance(), of_weights->tolerance()}),
                      kLeastSize);
}

}  // namespace

std::optional<std::string> FindLayerFault(const LayerCall& call, size_t candidate) {
  std::optional<std::string> fault =
      (call.layer.is_attention ? FaultInAttention : FaultOnSeededData)(call, candidate);
  CountCheck(fault.has_value());
  return fault;
}

}  // namespace tvm_miopen
