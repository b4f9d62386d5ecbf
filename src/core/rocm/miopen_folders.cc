#include "core/rocm/miopen_folders.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "core/rocm/device.h"
#include "core/support/files.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

constexpr const char* kDatabaseFolderVariable = "MIOPEN_USER_DB_PATH";

std::filesystem::path FolderFrom(const char* variable, const char* otherwise) {
  const char* chosen = std::getenv(variable);
  return ExpandHome(chosen && *chosen ? chosen : otherwise);
}

bool MakeWritable(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return std::filesystem::is_directory(folder, ignored) && access(folder.c_str(), W_OK | X_OK) == 0;
}

class PrivateFolder {
 public:
  PrivateFolder() : path_(FolderFrom("TMPDIR", "/tmp") / "tvm-miopen-XXXXXX") {
    if (!mkdtemp(path_.data())) {
      Fail("MIOpen needs a folder that it can write to, and neither its own nor ", path_,
           " will do (", std::strerror(errno), "). Set TMPDIR to one.");
    }
  }
  ~PrivateFolder() {
    std::error_code ignored;
    if (getpid() == owner_) std::filesystem::remove_all(path_, ignored);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  pid_t owner_ = getpid();
};

}  // namespace

std::filesystem::path MiopenDatabaseFolder() {
  return FolderFrom(kDatabaseFolderVariable, "~/.config/miopen");
}

std::filesystem::path MiopenKernelFolder() {
  return FolderFrom(kKernelFolderVariable, "~/.cache/miopen");
}

bool IsMiopenFile(const std::filesystem::path& path, const std::string& architecture,
                  std::string_view ending) {
  const std::string name = path.filename();
  return name.rfind(WithoutFeatures(architecture), 0) == 0 && EndsWith(name, ending);
}

void EnsureWritableMiopenFolders() {
  std::vector<std::string> folders, variables;
  for (const auto& [variable, folder] : {std::pair{kDatabaseFolderVariable, MiopenDatabaseFolder()},
                                         std::pair{kKernelFolderVariable, MiopenKernelFolder()}}) {
    if (MakeWritable(folder)) continue;
    folders.push_back(folder);
    variables.emplace_back(variable);
  }
  if (folders.empty()) return;

  static const PrivateFolder substitute;
  for (const std::string& variable : variables) {
    setenv(variable.c_str(), substitute.path().c_str(), /*replace=*/1);
  }
  Warn("cannot write to ", Join(folders.begin(), folders.end(), " or "), ", so MIOpen uses ",
       substitute.path(), " and forgets its searches at exit. To keep them, set ",
       Join(variables.begin(), variables.end(), " and "), " to a writable folder.");
}

}  // namespace tvm_miopen
