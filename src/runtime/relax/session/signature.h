// The names, types and shapes of a model's inputs and outputs, as its manifest gives them.
#ifndef TVM_MIOPEN_SESSION_SIGNATURE_H_
#define TVM_MIOPEN_SESSION_SIGNATURE_H_

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/string.h>

#include "worker.h"

namespace tvm_miopen::session {

using NamedTensors = ffi::Map<ffi::String, ffi::Tensor>;
// With "name", "dtype" and "shape". A shape lists sizes and names of sizes, or is null.
using Spec = ffi::Map<ffi::String, ffi::Any>;

struct Signature {
  ffi::Array<Spec> inputs;
  ffi::Array<Spec> outputs;

  // Checks the caller's tensors, and puts them in the model's order.
  Request Arrange(const NamedTensors& given, const NamedTensors& destinations, DLDevice gpu) const;
  // The same for a request that does not wait. `weights` are further inputs.
  Request ArrangeForQueue(const NamedTensors& given, const NamedTensors& weights,
                          const NamedTensors& destinations, DLDevice gpu) const;
  NamedTensors Name(const Tensors& results) const;
};

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_SIGNATURE_H_
