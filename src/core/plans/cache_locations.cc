#include "core/plans/cache_locations.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/conv/descriptors.h"
#include "core/rocm/hip_api.h"
#include "core/rocm/miopen_folders.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

namespace fs = std::filesystem;

// Up to ROCm 7.2 only the default folder has a folder for each build. By ROCm 7.14 every one has.
constexpr int kHipWithBuildFolders = 71400000;

constexpr std::string_view kBeforeVersion = ".HIP.", kAfterVersion = ".ufdb.txt.lock";

int HipVersion() {
  using Query = hip::Status(int*);
  int version = 0;
  reinterpret_cast<Query*>(hip::Api().library.Required("hipRuntimeGetVersion"))(&version);
  return version;
}

// Any question about solvers makes MIOpen open its find database.
void OpenFindDatabase() {
  const ConvDescriptors any(ConvWorkload(), /*deterministic=*/false);
  miopen::SolverEstimate estimate{};
  size_t count = 0;
  // It has done so even if the settings leave it no solver.
  miopen::Api().miopenConvolutionForwardGetSolution(CreateHandle(nullptr).get(), any.w(), any.x(),
                                                    any.convolution(), any.y(), 1, &count,
                                                    &estimate);
}

// The lock file that MIOpen holds open for its find database, such as
// miopen-lockfiles/gfx1102_16.HIP.3_5_1_abc123.ufdb.txt.lock. Empty if that database is off.
fs::path FindDatabaseLock() {
  OpenFindDatabase();
  for (const auto& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    fs::path file = fs::read_symlink(descriptor, closed_meanwhile);
    const std::string name = file.filename();
    const size_t version = name.find(kBeforeVersion);
    if (version == std::string::npos || name.find(kAfterVersion) == std::string::npos) continue;
    if (std::count(name.begin() + static_cast<ptrdiff_t>(version), name.end(), '_') >= 3) {
      return file;
    }
  }
  return {};
}

const fs::path& KnownLock() {
  static const fs::path lock = FindDatabaseLock();
  return lock;
}

// ROCm 6 keeps its locks apart from its databases, and starts their names with a hash.
bool LockIsBesideDatabase() { return KnownLock().filename().string().rfind("gfx", 0) == 0; }

// Such as "3.5.1.abc123", whose last part only the lock's name reveals. Empty if there is no lock.
std::string BuildFolderName() {
  const std::string name = KnownLock().filename();
  if (name.empty()) return "";
  std::string version = name.substr(0, name.rfind(kAfterVersion));
  version.erase(0, version.find(kBeforeVersion) + kBeforeVersion.size());
  for (int part = 0; part < 3; ++part) version.replace(version.find('_'), 1, ".");
  return version;
}

// As MIOpen reads a switch.
bool IsSwitchedOn(const char* variable) {
  const char* value = std::getenv(variable);
  const auto words = {"1", "yes", "on", "true", "enable", "enabled"};
  return value && std::any_of(words.begin(), words.end(),
                              [&](const char* word) { return strcasecmp(value, word) == 0; });
}

}  // namespace

std::vector<fs::path> KernelCacheFolders() {
  if (IsSwitchedOn("MIOPEN_DISABLE_CACHE"))
    Fail("MIOPEN_DISABLE_CACHE turns its kernel cache off.");
  const MiopenFolder base = MiopenKernelFolder();
  const std::string build = BuildFolderName();
  const bool is_default = base.origin == MiopenFolder::Origin::kHome;

  std::vector<fs::path> folders;
  if (!build.empty() && (is_default || LockIsBesideDatabase())) {
    const bool moved = base.origin == MiopenFolder::Origin::kHomeOnNetwork;
    folders.push_back((moved ? base.path / ".cache/miopen" : base.path) / build);
  }
  if (!is_default && HipVersion() < kHipWithBuildFolders) folders.push_back(base.path);
  if (folders.empty()) {
    Fail("MIOpen's kernel cache cannot be found while its find database is off. Unset ",
         "MIOPEN_DEBUG_DISABLE_FIND_DB.");
  }
  return folders;
}

fs::path TuningDatabaseFolder() {
  const MiopenFolder folder = MiopenDatabaseFolder();
  const bool moved = folder.origin == MiopenFolder::Origin::kHomeOnNetwork;
  return moved && LockIsBesideDatabase() ? KnownLock().parent_path().parent_path() : folder.path;
}

}  // namespace tvm_miopen
