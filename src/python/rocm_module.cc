// tvm_miopen_fix._rocm: the search for ROCm, and its hazards. Unlike _core it keeps no state, so it
// may be loaded before a TVM that has the core built in.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <utility>

#include "core/rocm/hazards.h"
#include "core/rocm/loading.h"
#include "core/rocm/places.h"
#include "core/rocm/rocblas_kernels.h"
#include "errors.h"

namespace py = pybind11;

namespace tvm_miopen {

PYBIND11_MODULE(_rocm, module) {
  py::register_local_exception_translator(RaiseInPython);
  py::class_<RocmPlace>(module, "Place").def_readonly("prefix", &RocmPlace::prefix);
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

}  // namespace tvm_miopen
