#include "core/rocm/miopen_folders.h"

#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/rocm/device.h"
#include "core/support/disk_space.h"
#include "core/support/files.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDatabaseFolderVariable = "MIOPEN_USER_DB_PATH";

constexpr size_t kBytesForOneSearch = size_t{4} << 20;
constexpr size_t kBytesHeldBack = size_t{16} << 20;  // For each folder.

// What MIOpen counts as a network: NFS, three kinds of SMB, Coda, OCFS2, AFS, Lustre and Ceph.
constexpr std::array<uint32_t, 9> kNetworkFileSystems{0x6969,     0x517B,     0xFE534D42,
                                                      0xFF534D42, 0x73757245, 0x7461636F,
                                                      0x5346414F, 0x0BD00BD0, 0x00C36400};

fs::path TemporaryFolder() {
  std::error_code missing;
  const fs::path folder = fs::temp_directory_path(missing);
  return missing ? "/tmp" : folder;
}

bool IsOnNetwork(fs::path path) {
  struct statfs disk{};
  while (statfs(path.c_str(), &disk) != 0 && path.has_relative_path()) path = path.parent_path();
  const auto type = static_cast<uint32_t>(disk.f_type);
  return std::count(kNetworkFileSystems.begin(), kNetworkFileSystems.end(), type) != 0;
}

MiopenFolder FolderFrom(const char* variable, const char* in_home) {
  const char* chosen = std::getenv(variable);
  if (chosen && *chosen) return {ExpandHome(chosen), MiopenFolder::Origin::kVariable};
  const fs::path home = ExpandHome("~");
  const fs::path usual = (home.empty() || home == "/" ? TemporaryFolder() : home) / in_home;
  if (IsOnNetwork(usual)) return {TemporaryFolder(), MiopenFolder::Origin::kHomeOnNetwork};
  return {usual, MiopenFolder::Origin::kHome};
}

// 0, or the errno that says why MIOpen could not write there.
int WhyUnwritable(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error ? error.value() : DiskReserve(folder, kBytesForOneSearch).error();
}

class PrivateFolder {
 public:
  explicit PrivateFolder(const fs::path& parent) : path_(parent / "tvm-miopen-XXXXXX") {
    if (!mkdtemp(path_.data())) {
      Fail("MIOpen needs a folder that it can write to, and neither its own nor ", path_,
           " will do (", std::strerror(errno), "). Set TMPDIR to one.");
    }
  }
  ~PrivateFolder() {
    std::error_code ignored;
    if (getpid() == owner_) fs::remove_all(path_, ignored);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  pid_t owner_ = getpid();
};

struct Reserves {
  std::mutex mutex;
  std::map<fs::path, DiskReserve> by_folder;
};

// Never destroyed, since other threads may run while the process exits.
Reserves& HeldReserves() {
  static auto* const reserves = new Reserves;
  return *reserves;
}

void HoldBackSpace(const fs::path& folder) {
  if (!HasFreeBytes(folder, 2 * kBytesHeldBack)) return;
  const std::lock_guard lock(HeldReserves().mutex);
  auto& held = HeldReserves().by_folder;
  const auto reserve = held.try_emplace(folder, folder, kBytesHeldBack).first;
  // A quota shows only in the attempt.
  if (reserve->second.error() != 0 || WhyUnwritable(folder) != 0) held.erase(reserve);
}

}  // namespace

MiopenFolder MiopenDatabaseFolder() {
  return FolderFrom(kDatabaseFolderVariable, ".config/miopen");
}

MiopenFolder MiopenKernelFolder() { return FolderFrom(kKernelFolderVariable, ".cache/miopen"); }

bool IsMiopenFile(const std::filesystem::path& path, const std::string& architecture,
                  std::string_view ending) {
  const std::string name = path.filename();
  return name.rfind(WithoutFeatures(architecture), 0) == 0 && EndsWith(name, ending);
}

std::vector<fs::path> MiopenFiles(const fs::path& folder, const std::string& architecture,
                                  std::string_view ending) {
  std::vector<fs::path> files;
  if (!fs::exists(folder)) return files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (IsMiopenFile(entry, architecture, ending)) files.push_back(entry);
  }
  return files;
}

void EnsureWritableMiopenFolders() {
  std::vector<std::string> problems, variables;
  const auto has_problem = [&](const fs::path& folder) {
    const int error = WhyUnwritable(folder);
    if (error != 0) problems.push_back(Text(folder.string(), " (", std::strerror(error), ")"));
    return error != 0;
  };
  for (const auto& [variable, folder] : {std::pair{kDatabaseFolderVariable, MiopenDatabaseFolder()},
                                         std::pair{kKernelFolderVariable, MiopenKernelFolder()}}) {
    if (has_problem(folder.path)) {
      variables.emplace_back(variable);
    } else {
      HoldBackSpace(folder.path);
    }
  }
  if (variables.empty()) return;

  // Temporary files are often on the same full disk, and MIOpen's compiler needs those too.
  const bool in_memory = has_problem(TemporaryFolder());
  if (in_memory) variables.emplace_back("TMPDIR");
  static const PrivateFolder substitute(in_memory ? "/dev/shm" : TemporaryFolder());
  for (const std::string& variable : variables) {
    setenv(variable.c_str(), substitute.path().c_str(), /*replace=*/1);
  }
  Warn("cannot write to ", Join(problems.begin(), problems.end(), " or "), ", so MIOpen uses ",
       substitute.path(), " and forgets its searches at exit. To keep them, set ",
       Join(variables.begin(), variables.end(), " and "), " to a writable folder with room.");
}

void MakeRoomForMiopen() {
  const std::lock_guard lock(HeldReserves().mutex);
  auto& held = HeldReserves().by_folder;
  const auto full = std::find_if(held.begin(), held.end(), [](const auto& reserve) {
    return !HasFreeBytes(reserve.first, kBytesForOneSearch);
  });
  if (full == held.end()) return;
  Warn("the disk under ", full->first.string(), " has filled up. MIOpen gets the ",
       kBytesHeldBack >> 20, " MiB that were held back for it. Free some space before that runs ",
       "out, or new convolution shapes will fail.");
  held.erase(full);
}

}  // namespace tvm_miopen
