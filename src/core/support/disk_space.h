// Finds out whether a disk is full, and holds space on it for later.
#ifndef TVM_MIOPEN_CORE_DISK_SPACE_H_
#define TVM_MIOPEN_CORE_DISK_SPACE_H_

#include <cstddef>
#include <filesystem>

namespace tvm_miopen {

// Whether the disk under `folder` reports that many free bytes, or reports nothing.
bool HasFreeBytes(const std::filesystem::path& folder, size_t bytes);

// Space on the disk under a folder, in a file with no name. It is free again at destruction.
class DiskReserve {
 public:
  DiskReserve(const std::filesystem::path& folder, size_t bytes);
  ~DiskReserve();
  DiskReserve(const DiskReserve&) = delete;
  DiskReserve& operator=(const DiskReserve&) = delete;

  // 0, or why nothing that large can be written there: a full disk, a quota, no permission.
  int error() const { return error_; }

 private:
  int descriptor_ = -1;
  int error_ = 0;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_DISK_SPACE_H_
