// The core's errors as Python's, for each extension module.
#ifndef TVM_MIOPEN_PYTHON_ERRORS_H_
#define TVM_MIOPEN_PYTHON_ERRORS_H_

#include <pybind11/pybind11.h>

#include <exception>

#include "core/support/error.h"

namespace tvm_miopen {

// NOLINTNEXTLINE(performance-unnecessary-value-param)
inline void RaiseInPython(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A message may quote a path that is not UTF-8.
    const auto message =
        pybind11::reinterpret_steal<pybind11::object>(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(error.kind() == Error::Kind::kValue ? PyExc_ValueError : PyExc_RuntimeError,
                    message.ptr());
  }
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_PYTHON_ERRORS_H_
