#include "signature.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "core/support/messages.h"

namespace tvm_miopen::session {
namespace {

using Sizes = ffi::Array<ffi::Any>;

std::string NameOf(const Spec& spec) { return spec["name"].cast<std::string>(); }

std::string TypeAndShape(const Spec& spec) {
  std::vector<std::string> sizes;
  for (const ffi::Any& size : spec["shape"].as<Sizes>().value_or(Sizes{"..."})) {
    sizes.push_back(size.as<int64_t>() ? Text(size.cast<int64_t>()) : size.cast<std::string>());
  }
  return Text(spec["dtype"].cast<std::string>(), " [", Join(sizes.begin(), sizes.end(), ", "), "]");
}

void CheckNames(const ffi::Array<Spec>& specs, const NamedTensors& given, const char* end) {
  const auto is_given = [&](const Spec& spec) { return given.count(NameOf(spec)) != 0; };
  // A model that takes its weights as inputs has too many names to compare each with each.
  if (given.size() == specs.size() && std::all_of(specs.begin(), specs.end(), is_given)) return;
  for (const auto& entry : given) {
    const auto is_it = [&](const Spec& spec) { return entry.first == NameOf(spec); };
    if (std::any_of(specs.begin(), specs.end(), is_it)) continue;
    std::vector<std::string> known;
    for (const Spec& spec : specs)
      known.push_back(Text("'", NameOf(spec), "' ", TypeAndShape(spec)));
    Refuse("The model has no ", end, " '", entry.first, "'. It has ",
           known.empty() ? "none" : Join(known.begin(), known.end(), ", "), ".");
  }
}

void CheckMemory(const std::string& name, const ffi::Tensor& tensor, DLDevice gpu) {
  const DLDevice device = tensor.device();
  const bool on_host = device.device_type == kDLCPU || device.device_type == kDLROCMHost;
  if (!on_host && (!OnGpu(tensor) || device.device_id != gpu.device_id)) {
    Refuse("The tensor for '", name,
           "' is neither on the host nor on the session's GPU, rocm:", gpu.device_id, ".");
  }
  if (tensor.numel() > 0 && !tensor.IsContiguous()) {
    Refuse("The tensor for '", name, "' is not contiguous. Pass a contiguous copy.");
  }
}

// `chosen` holds the named sizes that earlier inputs have fixed.
void CheckInput(const Spec& spec, const ffi::Tensor& tensor,
                std::map<std::string, int64_t>& chosen) {
  const auto refuse = [&](const std::string& detail) {
    Refuse("Input '", NameOf(spec), "' is ", Describe(tensor), ", but the model takes ",
           TypeAndShape(spec), detail, ".");
  };
  if (tensor.dtype() != ffi::StringToDLDataType(spec["dtype"].cast<ffi::String>())) refuse("");
  const auto sizes = spec["shape"].as<Sizes>();
  if (!sizes) return;
  if (static_cast<size_t>(tensor.ndim()) != sizes->size()) refuse("");
  for (int axis = 0; axis < tensor.ndim(); ++axis) {
    const ffi::Any wanted = (*sizes)[axis];
    if (const auto fixed = wanted.as<int64_t>()) {
      if (*fixed != tensor.size(axis)) refuse("");
      continue;
    }
    const auto& [name, size] = *chosen.emplace(wanted.cast<std::string>(), tensor.size(axis)).first;
    if (size != tensor.size(axis)) refuse(Text(", and ", name, " is ", size, " elsewhere"));
  }
}

}  // namespace

Request Signature::Arrange(const NamedTensors& given, const NamedTensors& destinations,
                           DLDevice gpu) const {
  CheckNames(inputs, given, "input");
  CheckNames(outputs, destinations, "output");
  Request request;
  std::map<std::string, int64_t> chosen;
  for (const Spec& spec : inputs) {
    const auto tensor = given.Get(NameOf(spec));
    if (!tensor)
      Refuse("No tensor was given for input '", NameOf(spec), "' ", TypeAndShape(spec), ".");
    CheckMemory(NameOf(spec), *tensor, gpu);
    CheckInput(spec, *tensor, chosen);
    request.inputs.push_back(*tensor);
  }
  if (destinations.empty()) return request;
  for (const Spec& spec : outputs) {
    const auto tensor = destinations.Get(NameOf(spec));
    if (tensor) CheckMemory(NameOf(spec), *tensor, gpu);
    request.destinations.push_back(tensor ? std::optional<Destination>({NameOf(spec), *tensor})
                                          : std::nullopt);
  }
  return request;
}

Request Signature::ArrangeForQueue(const NamedTensors& given, const NamedTensors& weights,
                                   const NamedTensors& destinations, DLDevice gpu) const {
  NamedTensors all = given;
  for (const auto& [name, tensor] : weights) all.Set(name, tensor);
  Request request = Arrange(all, destinations, gpu);
  for (const Spec& spec : inputs) request.is_weight.push_back(weights.count(NameOf(spec)) != 0);
  for (const Spec& spec : outputs) {
    if (destinations.count(NameOf(spec)) != 0) continue;
    Refuse("No tensor was given for output '", NameOf(spec), "' ", TypeAndShape(spec), ".");
  }
  for (const NamedTensors& tensors : {all, destinations}) {
    for (const auto& [name, tensor] : tensors) {
      if (!OnGpu(tensor)) Refuse("The tensor for '", name, "' is not on the session's GPU.");
    }
  }
  return request;
}

NamedTensors Signature::Name(const Tensors& results) const {
  if (results.size() != outputs.size()) {
    Fail("The model gave ", results.size(), " outputs, but its manifest has ", outputs.size(), ".");
  }
  NamedTensors named;
  for (size_t i = 0; i < results.size(); ++i) {
    named.Set(NameOf(outputs[static_cast<int64_t>(i)]), results[i]);
  }
  return named;
}

}  // namespace tvm_miopen::session
