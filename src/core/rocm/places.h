// Where ROCm may be. This is the one rule for the runtime, the compile tools and `doctor`.
#ifndef TVM_MIOPEN_CORE_PLACES_H_
#define TVM_MIOPEN_CORE_PLACES_H_

#include <filesystem>
#include <vector>

#pragma GCC visibility push(default)
namespace tvm_miopen {

// In order of preference. PyTorch's comes early because a second HIP in its process is fatal.
enum class RocmSource { kLoaded, kPyTorch, kRocmPath, kPip, kLibraryPath, kOptRocm, kDistribution };

const char* SourceName(RocmSource source);

struct RocmPlace {
  RocmSource source;
  std::filesystem::path prefix;                // Of the compile tools.
  std::vector<std::filesystem::path> folders;  // Of the libraries.
};

// In order of preference. It loads nothing, and a place need not hold a ROCm. The distribution is
// last and has no folders, since the loader knows them. /opt and /usr are under `system_root`.
std::vector<RocmPlace> RocmPlaces(const std::filesystem::path& system_root = "/");

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_PLACES_H_
