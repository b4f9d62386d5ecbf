#include "core/plans/kernel_cache.h"

#include <filesystem>
#include <map>
#include <utility>

#include "core/plans/cache_locations.h"
#include "core/plans/sqlite.h"
#include "core/rocm/miopen_folders.h"

namespace tvm_miopen {
namespace {

// By name and arguments.
using KernelsByKey = std::map<std::pair<std::string, std::string>, CachedKernel>;

void AddKernelsOf(const std::filesystem::path& file, KernelsByKey& kernels) {
  const SqliteDatabase database(file);
  SqliteStatement select(database,
                         "SELECT kernel_name, kernel_args, kernel_blob, kernel_hash, "
                         "uncompressed_size FROM kern_db");
  while (select.Step()) {
    CachedKernel kernel{select.Bytes(0), select.Bytes(1), select.Bytes(2), select.Bytes(3),
                        select.Integer(4)};
    auto key = std::pair(kernel.name, kernel.arguments);
    kernels.try_emplace(std::move(key), std::move(kernel));
  }
}

void InstallInto(const std::filesystem::path& folder, const KernelCache& cache) {
  std::filesystem::create_directories(folder);
  const SqliteDatabase database(folder / cache.file_name);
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

}  // namespace

std::vector<KernelCache> ReadKernelCaches(const std::string& architecture) {
  std::map<std::string, KernelsByKey> by_file_name;
  for (const auto& folder : KernelCacheFolders()) {
    for (const auto& file : MiopenFiles(folder, architecture, kKernelCacheEnding)) {
      AddKernelsOf(file, by_file_name[file.filename()]);
    }
  }
  std::vector<KernelCache> caches;
  for (auto& [file_name, kernels] : by_file_name) {
    if (kernels.empty()) continue;
    KernelCache& cache = caches.emplace_back(KernelCache{file_name, {}});
    for (auto& [key, kernel] : kernels) cache.kernels.push_back(std::move(kernel));
  }
  return caches;
}

void InstallKernelCache(const KernelCache& cache) {
  for (const auto& folder : KernelCacheFolders()) InstallInto(folder, cache);
}

}  // namespace tvm_miopen
