#include "core/support/disk_space.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

namespace tvm_miopen {

bool HasFreeBytes(const std::filesystem::path& folder, size_t bytes) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  // Root may also use the blocks that are kept from others.
  return error || space.capacity == 0 || (geteuid() == 0 ? space.free : space.available) >= bytes;
}

DiskReserve::DiskReserve(const std::filesystem::path& folder, size_t bytes) {
  std::string name = folder / ".tvm-miopen-reserve-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) {
    error_ = errno;
    return;
  }
  unlink(name.c_str());
  // Passing the limit on a file's size would kill the process.
  rlimit limit{};
  const bool may_grow = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= bytes;
  if (may_grow && fallocate(descriptor_, 0, 0, static_cast<off_t>(bytes)) == 0) return;
  if (may_grow && (errno == ENOSPC || errno == EDQUOT)) {
    error_ = errno;
  } else if (!HasFreeBytes(folder, bytes)) {  // Not every file system can reserve.
    error_ = ENOSPC;
  }
}

DiskReserve::~DiskReserve() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace tvm_miopen
