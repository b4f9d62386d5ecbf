// Where the MIOpen in use reads what a plan file carries. That differs by release, and no call of
// MIOpen's tells.
#ifndef TVM_MIOPEN_CORE_CACHE_LOCATIONS_H_
#define TVM_MIOPEN_CORE_CACHE_LOCATIONS_H_

#include <filesystem>
#include <vector>

namespace tvm_miopen {

// The kernel cache is in one of these; there are two where the release does not settle it. A folder
// named after this very build comes first. Throws if MIOpen's cache is off, or cannot be found.
std::vector<std::filesystem::path> KernelCacheFolders();

std::filesystem::path TuningDatabaseFolder();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_CACHE_LOCATIONS_H_
