#include "core/rocm/miopen_api.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <string_view>

#include "core/rocm/hazards.h"
#include "core/rocm/hip_api.h"
#include "core/rocm/miopen_folders.h"
#include "core/support/files.h"
#include "core/support/messages.h"
#include "core/support/process.h"

namespace tvm_miopen::miopen {
namespace {

void AvoidHazards(const std::filesystem::path& hip, const std::filesystem::path& miopen) {
  if (const auto hazard = MissingHipLink(hip)) Warn(hazard->problem, ' ', hazard->fix);
  if (std::getenv(kAssemblyVariable)) return;
  if (const auto hazard = MissingAssemblySources(hip, miopen)) {
    setenv(kAssemblyVariable, "0", /*overwrite=*/0);
    Warn(hazard->problem, " They are turned off for this process. ", hazard->fix);
  }
}

Functions OpenFunctions() {
  const RocmLibrary& hip = hip::Api().library;
  const Functions functions;
  if (functions.library.Required("hipMalloc") != hip.Required("hipMalloc")) {
    Fail(functions.library.file().string(), " belongs to another ROCm than the HIP in use, ",
         hip.file().string(), ". Install MIOpen beside that HIP, or set ROCM_PATH to a ROCm that ",
         "has both.");
  }
  AvoidHazards(hip.file(), functions.library.file());
  EnsureWritableMiopenFolders();
  NoteRocmOpened();
  return functions;
}

const char* LikelyFix(Status status) {
  switch (status) {
    case Status::kAllocationFailed:
      return "The GPU is out of memory: free some, or use a smaller batch.";
    case Status::kBadParameter:
    case Status::kNotImplemented:
    case Status::kUnsupported:
      return "This MIOpen may have no kernel for it: try another layout or type.";
    default:
      return "MIOpen printed the cause on stderr. The usual one is a GPU that is out of memory "
             "or unknown to this ROCm; `tvm-miopen doctor` checks the set-up.";
  }
}

}  // namespace

const Functions& Api() {
  static const Functions functions = OpenFunctions();
  return functions;
}

std::string Build() {
  size_t major = 0, minor = 0, patch = 0;
  TVM_MIOPEN_CALL(miopenGetVersion, &major, &minor, &patch);
  std::error_code ignored;
  return Text(major, '.', minor, '.', patch, '-',
              std::filesystem::file_size(Api().library.file(), ignored));
}

std::string DebugVariablesHint() {
  std::set<std::string_view> settings;
  for (char** entry = environ; entry && *entry; ++entry) {
    if (StartsWith(*entry, "MIOPEN_DEBUG_")) settings.insert(*entry);
  }
  if (settings.empty()) return "";
  return Text(" These variables are set, and may rule out a solver that is needed: ",
              Join(settings.begin(), settings.end(), ", "), ".");
}

void ThrowStatus(const char* function, Status status) {
  Fail(function, " returned ", Api().miopenGetErrorString(status), " (", static_cast<int>(status),
       "). ", LikelyFix(status), status == Status::kAllocationFailed ? "" : DebugVariablesHint());
}

}  // namespace tvm_miopen::miopen
