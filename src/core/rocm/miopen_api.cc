#include "core/rocm/miopen_api.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <string_view>

#include "core/rocm/hip_api.h"
#include "core/rocm/miopen_folders.h"
#include "core/support/messages.h"
#include "core/support/process.h"

namespace tvm_miopen::miopen {
namespace {

Functions OpenMiopen() {
  const Functions functions;
  if (functions.library.Required("hipMalloc") != hip::Api().library.Required("hipMalloc")) {
    Fail(
        "The MIOpen that was found belongs to another ROCm than the HIP in use. Put the lib "
        "folder of one ROCm first in LD_LIBRARY_PATH.");
  }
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
  static const Functions functions = OpenMiopen();
  return functions;
}

std::string Build() {
  size_t major = 0, minor = 0, patch = 0;
  TVM_MIOPEN_CALL(miopenGetVersion, &major, &minor, &patch);
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(Api().miopenGetVersion), &library);
  std::error_code ignored;
  return Text(major, '.', minor, '.', patch, '-',
              std::filesystem::file_size(library.dli_fname, ignored));
}

std::string DebugVariablesHint() {
  std::set<std::string_view> settings;
  for (char** entry = environ; entry && *entry; ++entry) {
    if (std::string_view(*entry).rfind("MIOPEN_DEBUG_", 0) == 0) settings.insert(*entry);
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
