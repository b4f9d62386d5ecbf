// The folders in which MIOpen keeps what it learns and compiles.
#ifndef TVM_MIOPEN_CORE_MIOPEN_FOLDERS_H_
#define TVM_MIOPEN_CORE_MIOPEN_FOLDERS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tvm_miopen {

constexpr const char* kKernelFolderVariable = "MIOPEN_CUSTOM_CACHE_DIR";

struct MiopenFolder {
  enum class Origin {
    kVariable,
    kHome,
    kHomeOnNetwork,  // MIOpen avoids such a home, so `path` is the folder for temporary files.
  };
  std::filesystem::path path;
  Origin origin;
};

// Each holds its files itself or in a folder within; plans/cache_locations.h says which.
MiopenFolder MiopenDatabaseFolder();
MiopenFolder MiopenKernelFolder();

// MIOpen's files start with the name of their architecture, without its features.
bool IsMiopenFile(const std::filesystem::path& path, const std::string& architecture,
                  std::string_view ending);

// Those in `folder`, which need not exist.
std::vector<std::filesystem::path> MiopenFiles(const std::filesystem::path& folder,
                                               const std::string& architecture,
                                               std::string_view ending);

// MIOpen fails if it cannot write to them, or their disk is full, so this points it at a private
// temporary folder instead. It must run before MIOpen's first use.
void EnsureWritableMiopenFolders();

// After that MIOpen's folders cannot be changed, so some space on their disks is held back. This
// hands it over if a disk has filled up since. It must run before MIOpen may compile or search.
void MakeRoomForMiopen();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_MIOPEN_FOLDERS_H_
