// tvm_miopen_fix._core: the control functions, and the parser of sizes.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstring>
#include <string>

#include "core/support/parsing.h"
#include "errors.h"
#include "runtime/common/control.h"

namespace py = pybind11;

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(tvm_miopen::RaiseInPython);
  tvm_miopen::control::ForEachFunction([&](const char* name, auto function) {
    module.def(std::strchr(name, '.') + 1, function.kPointer,
               py::call_guard<py::gil_scoped_release>());
  });
  module.def("parse_size", tvm_miopen::ParseSize, py::arg("text"));
}
