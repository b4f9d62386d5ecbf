// MIOpen's cache of compiled kernels: an SQLite file for each GPU model. A solution names its
// kernels but does not hold them, so plan files carry this too.
#ifndef TVM_MIOPEN_CORE_KERNEL_CACHE_H_
#define TVM_MIOPEN_CORE_KERNEL_CACHE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tvm_miopen {

constexpr std::string_view kKernelCacheEnding = ".ukdb";

// A row of the cache, as MIOpen wrote it.
struct CachedKernel {
  std::string name;
  std::string arguments;
  std::string code;
  std::string hash;
  int64_t uncompressed_size = 0;
};

struct KernelCache {
  std::string file_name;
  std::vector<CachedKernel> kernels;
};

// The local caches for the architecture that hold any kernel.
std::vector<KernelCache> ReadKernelCaches(const std::string& architecture);

// Adds the kernels that the local cache lacks.
void InstallKernelCache(const KernelCache& cache);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_KERNEL_CACHE_H_
