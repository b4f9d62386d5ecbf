#include "private_copy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "core/support/messages.h"

namespace tvm_miopen::session {

PrivateCopy::PrivateCopy() {
  std::string folder = std::filesystem::temp_directory_path() / "tvm-miopen-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    Fail("Cannot make ", folder, ": ", std::strerror(errno), ". Set TMPDIR to another folder.");
  }
  path_ = std::filesystem::path(folder) / "model.so";
  file_ = memfd_create("tvm-miopen", MFD_CLOEXEC);
  std::error_code error(file_ < 0 ? errno : 0, std::generic_category());
  if (!error) std::filesystem::create_symlink(Text("/proc/self/fd/", file_), path_, error);
  if (error) {
    Remove();
    Fail("Cannot copy a library into memory: ", error.message(), ".");
  }
}

void PrivateCopy::Remove() const {
  std::error_code ignored;
  std::filesystem::remove_all(path_.parent_path(), ignored);
  if (file_ >= 0) close(file_);
}

}  // namespace tvm_miopen::session
