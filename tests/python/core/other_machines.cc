// Preloaded, this lets the real MIOpen and the core see what this machine does not have:
//   NETWORK_FOLDER=PATH     everything under PATH is on NFS
//   MIOPEN_SEES_NAME=VALUE  MIOpen alone reads VALUE from the variable NAME
//   SMALL_DISK=PATH         the files under PATH share a disk of 96 MiB
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

namespace fs = std::filesystem;

constexpr off_t kSmallDiskBytes = 96 << 20;

bool IsUnder(const char* variable, const std::string& path) {
  const char* folder = secure_getenv(variable);
  return folder && path.rfind(folder, 0) == 0;
}

std::string PathOf(const fs::path& descriptor) {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/fd" / descriptor, ignored);
}

// Files that are open count even when they have no name.
off_t FreeBytes() {
  std::map<ino_t, off_t> sizes;
  const auto count = [&](const fs::path& file) {
    struct stat status{};
    if (stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      sizes[status.st_ino] = status.st_size;
    }
  };
  std::error_code gone;
  for (fs::recursive_directory_iterator file(secure_getenv("SMALL_DISK"), gone), end; file != end;
       file.increment(gone)) {
    count(*file);
  }
  for (const auto& open : fs::directory_iterator("/proc/self/fd")) {
    if (IsUnder("SMALL_DISK", PathOf(open.path().filename()))) count(open);
  }
  off_t free = kSmallDiskBytes;
  for (const auto& [file, bytes] : sizes) free -= bytes;
  return std::max<off_t>(free, 0);
}

bool Overflows(int descriptor, size_t bytes) {
  if (!IsUnder("SMALL_DISK", PathOf(std::to_string(descriptor)))) return false;
  const bool overflows = static_cast<off_t>(bytes) > FreeBytes();
  if (overflows) errno = ENOSPC;
  return overflows;
}

}  // namespace

extern "C" {

int statfs(const char* path, struct statfs* disk) {
  const int status = REAL(statfs)(path, disk);
  if (status == 0 && IsUnder("NETWORK_FOLDER", path)) disk->f_type = 0x6969;
  return status;
}

char* getenv(const char* name) {
  Dl_info caller{};
  if (dladdr(__builtin_return_address(0), &caller) && std::strstr(caller.dli_fname, "libMIOpen")) {
    if (char* value = secure_getenv((std::string("MIOPEN_SEES_") + name).c_str())) return value;
  }
  return secure_getenv(name);
}

int statvfs(const char* path, struct statvfs* disk) {
  const int status = REAL(statvfs)(path, disk);
  if (status == 0 && IsUnder("SMALL_DISK", path)) {
    disk->f_bavail = disk->f_bfree = FreeBytes() / disk->f_frsize;
  }
  return status;
}

// The C++ library calls it by this name. On this platform the two are one function.
int statvfs64(const char* path, struct statvfs64* disk) {
  return statvfs(path, reinterpret_cast<struct statvfs*>(disk));
}

int fallocate(int descriptor, int mode, off_t offset, off_t bytes) {
  return Overflows(descriptor, bytes) ? -1 : REAL(fallocate)(descriptor, mode, offset, bytes);
}

ssize_t write(int descriptor, const void* data, size_t bytes) {
  return Overflows(descriptor, bytes) ? -1 : REAL(write)(descriptor, data, bytes);
}

ssize_t pwrite64(int descriptor, const void* data, size_t bytes, off64_t offset) {
  return Overflows(descriptor, bytes) ? -1 : REAL(pwrite64)(descriptor, data, bytes, offset);
}
}
