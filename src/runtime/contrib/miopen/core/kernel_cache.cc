#include "kernel_cache.h"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "miopen_api.h"
#include "miopen_folders.h"
#include "sqlite.h"

namespace tvm_miopen {
namespace {

// MIOpen's default folder has a part of its version that no call reveals, and moves when the home
// is on a network. But from the first kernel on, MIOpen keeps its cache open.
std::set<std::filesystem::path> OpenKernelCaches(const std::string& architecture) {
  std::set<std::filesystem::path> caches;
  for (const auto& descriptor : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    std::filesystem::path path = std::filesystem::read_symlink(descriptor, closed_meanwhile);
    if (IsMiopenFile(path, architecture, kKernelCacheEnding)) caches.insert(std::move(path));
  }
  return caches;
}

std::filesystem::path FolderThatMiopenWillRead() {
  if (const auto open = OpenKernelCaches("gfx"); !open.empty()) return open.begin()->parent_path();
  const char* chosen = std::getenv(kKernelFolderVariable);
  if (chosen && *chosen) return MiopenKernelFolder();
  // MIOpen has yet to choose, so it can be told.
  std::filesystem::path folder = MiopenKernelFolder() / miopen::Build();
  std::filesystem::create_directories(folder);
  setenv(kKernelFolderVariable, folder.c_str(), /*replace=*/1);
  return folder;
}

}  // namespace

std::vector<KernelCache> ReadKernelCaches(const std::string& architecture) {
  std::vector<KernelCache> caches;
  for (const std::filesystem::path& path : OpenKernelCaches(architecture)) {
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
  const SqliteDatabase database(FolderThatMiopenWillRead() / cache.file_name);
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
