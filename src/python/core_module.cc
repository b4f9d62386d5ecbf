// tvm_miopen_fix._core: the control functions, the parser of sizes, and the search for ROCm.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <cstring>
#include <exception>
#include <string>

#include "core/rocm/hazards.h"
#include "core/rocm/loading.h"
#include "core/rocm/places.h"
#include "core/rocm/rocblas_kernels.h"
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

void DefineRocm(py::module_ module) {
  using namespace tvm_miopen;  // NOLINT(google-build-using-namespace)
  py::class_<RocmPlace>(module, "Place")
      .def_readonly("prefix", &RocmPlace::prefix)
      .def_readonly("folders", &RocmPlace::folders);
  module.def("places", RocmPlaces);
  module.def("open_hip", [](const std::filesystem::path& system_root) {
    const OpenedHip hip = OpenHip(system_root);
    return std::pair(hip.library.file(), SourceName(hip.source));
  });
  module.def("open_miopen", [] { return OpenMiopen().file(); });
  module.def("rocblas_file", RocblasFile);

  py::class_<Hazard>(module, "Hazard")
      .def_readonly("problem", &Hazard::problem)
      .def_readonly("fix", &Hazard::fix);
  module.def("clashing_llvm", ClashingLlvm);
  module.def("missing_hip_link", MissingHipLink);
  module.def("missing_assembly_sources", MissingAssemblySources);
  module.def("missing_rocblas_kernels", MissingRocblasKernels);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(RaiseInPython);
  tvm_miopen::control::ForEachFunction([&](const char* name, auto function) {
    module.def(std::strchr(name, '.') + 1, function.kPointer,
               py::call_guard<py::gil_scoped_release>());
  });
  module.def("parse_size", tvm_miopen::ParseSize, py::arg("text"), py::arg("bytes_in_kb"));
  DefineRocm(module.def_submodule("rocm"));
}
