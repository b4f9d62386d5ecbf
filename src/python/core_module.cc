// tvm_miopen_fix._core: the control functions, and the parser of sizes.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstring>
#include <exception>
#include <string>

#include "core/support/parsing.h"
#include "runtime/common/control.h"

namespace py = pybind11;

namespace {

using tvm_miopen::Error;

void RaiseInPython(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A message may quote a path that is not UTF-8.
    const auto message = py::reinterpret_steal<py::object>(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(error.kind() == Error::Kind::kValue ? PyExc_ValueError : PyExc_RuntimeError,
                    message.ptr());
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(RaiseInPython);
  tvm_miopen::control::ForEachFunction([&](const char* name, auto function) {
    module.def(std::strchr(name, '.') + 1, function.kPointer,
               py::call_guard<py::gil_scoped_release>());
  });
  module.def("parse_size", tvm_miopen::ParseSize, py::arg("text"), py::arg("bytes_in_kb"));
}
