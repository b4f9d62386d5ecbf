// A library's bytes in memory, under a name that is never used again.
#ifndef TVM_MIOPEN_SESSION_PRIVATE_COPY_H_
#define TVM_MIOPEN_SESSION_PRIVATE_COPY_H_

#include <filesystem>

namespace tvm_miopen::session {

// The loader answers a name or a file that it knows with the library that it has already. The copy
// is in memory, since TMPDIR may forbid execution, and a link gives it a name that is never reused.
class PrivateCopy {
 public:
  PrivateCopy();  // It is empty until the caller writes to `path()`.
  ~PrivateCopy() { Remove(); }
  PrivateCopy(const PrivateCopy&) = delete;
  PrivateCopy& operator=(const PrivateCopy&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  void Remove() const;

  std::filesystem::path path_;
  int file_ = -1;
};

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_PRIVATE_COPY_H_
