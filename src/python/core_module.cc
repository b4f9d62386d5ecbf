// tvm_miopen_fix._core. It uses only the C API, so that a TVM with the core built in answers in its
// place and the process has one copy of the state.
#include <pybind11/pybind11.h>
#include <tvm_miopen.h>

#include <string>

namespace py = pybind11;

namespace {

const char* CString(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw py::value_error("embedded null byte");
  return text.c_str();
}

// Runs a function of the C API without the GIL, and raises its error.
template <typename... Parameters, typename... Arguments>
void Call(tvm_miopen_status (*function)(Parameters...), Arguments... arguments) {
  tvm_miopen_status status = TVM_MIOPEN_OK;
  {
    const py::gil_scoped_release release;
    status = function(arguments...);
  }
  if (status == TVM_MIOPEN_OK) return;
  // A message may quote a path that is not UTF-8.
  const auto message =
      py::reinterpret_steal<py::object>(PyUnicode_DecodeFSDefault(tvm_miopen_last_error()));
  PyErr_SetObject(status == TVM_MIOPEN_VALUE_ERROR ? PyExc_ValueError : PyExc_RuntimeError,
                  message.ptr());
  throw py::error_already_set();
}

template <tvm_miopen_status (*transfer)(const char*, size_t*)>
size_t TransferPlans(const std::string& path) {
  size_t count = 0;
  Call(transfer, CString(path), &count);
  return count;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.def("configure", [](const std::string& name, const std::string& value) {
    Call(tvm_miopen_configure, CString(name), CString(value));
  });
  module.def("stats", [] {
    const char* json = nullptr;
    Call(tvm_miopen_stats, &json);
    return std::string(json);
  });
  module.def("save_plans", TransferPlans<tvm_miopen_save_plans>);
  module.def("load_plans", TransferPlans<tvm_miopen_load_plans>);
}
