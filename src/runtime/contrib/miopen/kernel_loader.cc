// Refuses a library whose kernels fit no GPU here. TVM would load it, and fail at the first launch
// with a HIP error that names neither architecture. Loading is the last step that we can see.
#include <algorithm>
#include <string>
#include <vector>

#include "core/rocm/architecture.h"
#include "core/rocm/device.h"
#include "core/support/messages.h"
#include "entry_points.h"
#include "packed_function.h"
#include "runtime/common/code_architecture.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

constexpr const char* kLoader = "runtime.module.loadbinary_hip";

void* TvmLoader() {
  static void* const loader = FindFunction(kLoader);
  return loader;
}

// Empty on a machine with no GPU, where a library may well be loaded to be looked at.
std::vector<std::string> DeviceArchitectures() {
  std::vector<std::string> names;
  try {
    for (int device = 0; device < DeviceCount(); ++device) {
      names.push_back(WithoutFeatures(ModelOf(device).architecture));
    }
  } catch (const Error&) {
    return {};
  }
  return names;
}

// (dmlc::Stream*) -> module
void LoadKernels(const Call& call) {
  const Value module = Invoke(TvmLoader(), PointerValue(call.Pointer(0)));
  const Reference reference(module.value.v_handle);
  const std::string built_for = TargetOf(CodeObjectOf(module));
  const std::vector<std::string> present = DeviceArchitectures();
  const auto runs_it = [&](const std::string& gpu) { return RunsOn(built_for, gpu); };
  if (!built_for.empty() && !present.empty() &&
      std::none_of(present.begin(), present.end(), runs_it)) {
    Fail("This library was compiled for ", built_for, ", but rocm:0 is a ", present[0],
         ". Compile it again with -mcpu=", present[0], " in the target, or with --arch ",
         present[0], ".");
  }
  call.Return(module);
}

}  // namespace

void RegisterKernelLoader() {
  if (TvmLoader() != nullptr) Register(kLoader, LoadKernels);
}

}  // namespace tvm_miopen::relay
