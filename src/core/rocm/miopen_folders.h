// The folders in which MIOpen keeps what it learns and compiles.
#ifndef TVM_MIOPEN_CORE_MIOPEN_FOLDERS_H_
#define TVM_MIOPEN_CORE_MIOPEN_FOLDERS_H_

#include <filesystem>
#include <string>
#include <string_view>

namespace tvm_miopen {

constexpr const char* kKernelFolderVariable = "MIOPEN_CUSTOM_CACHE_DIR";

// Holds the find and tuning databases.
std::filesystem::path MiopenDatabaseFolder();

// Holds the kernel cache: directly if kKernelFolderVariable names it, else in a folder per build.
std::filesystem::path MiopenKernelFolder();

// MIOpen's files start with the name of their architecture, without its features.
bool IsMiopenFile(const std::filesystem::path& path, const std::string& architecture,
                  std::string_view ending);

// MIOpen fails if it cannot write to them, so this points it at a private temporary folder instead.
// It must run before MIOpen's first use.
void EnsureWritableMiopenFolders();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_MIOPEN_FOLDERS_H_
