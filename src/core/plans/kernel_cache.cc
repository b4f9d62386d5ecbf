#include "core/plans/kernel_cache.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/conv/descriptors.h"
#include "core/plans/sqlite.h"
#include "core/rocm/miopen_folders.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

// Any question about solvers makes MIOpen open its find database.
void OpenFindDatabase() {
  const ConvDescriptors any(ConvWorkload(), /*deterministic=*/false);
  miopen::SolverEstimate estimate{};
  size_t count = 0;
  TVM_MIOPEN_CALL(miopenConvolutionForwardGetSolution, CreateHandle(nullptr).get(), any.w(),
                  any.x(), any.convolution(), any.y(), 1, &count, &estimate);
}

// Such as "3.4.0.abc123". No call reveals the last part, but it is in the name of the lock file
// that MIOpen holds open for its find database: ...gfx1102_16.HIP.3_4_0_abc123.ufdb.txt.lock.
std::string FullMiopenVersion() {
  OpenFindDatabase();
  constexpr std::string_view kBefore = ".HIP.", kAfter = ".ufdb.txt.lock";
  for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    const std::string name = std::filesystem::read_symlink(descriptor, closed_meanwhile).filename();
    const size_t before = name.find(kBefore), after = name.rfind(kAfter);
    if (before == std::string::npos || after == std::string::npos) continue;
    std::string version = name.substr(0, after).substr(before + kBefore.size());
    if (std::count(version.begin(), version.end(), '_') < 3) continue;
    for (int part = 0; part < 3; ++part) version.replace(version.find('_'), 1, ".");
    return version;
  }
  Fail("MIOpen's kernel cache was not found. Set ", kKernelFolderVariable, " to a folder for it.");
}

std::filesystem::path KernelCacheFolder() {
  const char* chosen = std::getenv(kKernelFolderVariable);
  std::filesystem::path folder = MiopenKernelFolder();
  if (!chosen || !*chosen) folder /= FullMiopenVersion();
  std::filesystem::create_directories(folder);
  return folder;
}

}  // namespace

std::vector<KernelCache> ReadKernelCaches(const std::string& architecture) {
  std::vector<KernelCache> caches;
  for (const auto& entry : std::filesystem::directory_iterator(KernelCacheFolder())) {
    const std::filesystem::path& path = entry.path();
    if (!IsMiopenFile(path, architecture, kKernelCacheEnding)) continue;
    KernelCache& cache = caches.emplace_back(KernelCache{path.filename(), {}});
    const SqliteDatabase database(path);
    SqliteStatement select(database,
                           "SELECT kernel_name, kernel_args, kernel_blob, kernel_hash, "
                           "uncompressed_size FROM kern_db ORDER BY 1, 2");
    while (select.Step()) {
      cache.kernels.push_back(
          {select.Bytes(0), select.Bytes(1), select.Bytes(2), select.Bytes(3), select.Integer(4)});
    }
  }
  return caches;
}

void InstallKernelCache(const KernelCache& cache) {
  const SqliteDatabase database(KernelCacheFolder() / cache.file_name);
  database.Execute("BEGIN IMMEDIATE");
  database.Execute(
      "CREATE TABLE IF NOT EXISTS kern_db (id INTEGER PRIMARY KEY ASC, kernel_name TEXT NOT NULL, "
      "kernel_args TEXT NOT NULL, kernel_blob BLOB NOT NULL, kernel_hash TEXT NOT NULL, "
      "uncompressed_size INT NOT NULL)");
  database.Execute(
      "CREATE UNIQUE INDEX IF NOT EXISTS idx_kern_db ON kern_db (kernel_name, kernel_args)");
  for (const CachedKernel& kernel : cache.kernels) {
    SqliteStatement insert(database,
                           "INSERT OR IGNORE INTO kern_db (kernel_name, kernel_args, kernel_blob, "
                           "kernel_hash, uncompressed_size) VALUES (?, ?, ?, ?, ?)");
    insert.BindText(kernel.name).BindText(kernel.arguments).BindBlob(kernel.code);
    insert.BindText(kernel.hash).BindInteger(kernel.uncompressed_size).Step();
  }
  database.Execute("COMMIT");
}

}  // namespace tvm_miopen
