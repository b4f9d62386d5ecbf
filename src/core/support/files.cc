#include "core/support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>

#include "core/support/messages.h"

namespace tvm_miopen {

std::filesystem::path ExpandHome(const std::string& path) {
  if (path != "~" && path.rfind("~/", 0) != 0) return path;
  const char* home = std::getenv("HOME");
  return (home ? home : "") + path.substr(1);
}

bool Exists(const std::filesystem::path& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<std::filesystem::path> EntriesStartingWith(const std::filesystem::path& folder,
                                                       std::string_view start) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (StartsWith(entry->path().filename().native(), start)) entries.push_back(entry->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

// Without O_NONBLOCK, opening a pipe would wait for its other end.
File::File(const std::filesystem::path& path, int flags)
    : path_(path), descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)) {
  if (descriptor_ < 0) Refuse("Cannot open ", path.string(), ": ", std::strerror(errno), ".");
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    Refuse("Cannot open ", path.string(), ": it is not a regular file.");
  }
}

File::~File() { close(descriptor_); }

void File::FailTo(const char* action) const {
  Fail("Cannot ", action, " ", path_.string(), ": ", std::strerror(errno), ".");
}

size_t File::Size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) FailTo("read");
  return status.st_size;
}

std::string File::ReadStart(size_t bytes) const {
  std::string content(bytes, '\0');
  size_t done = 0;
  while (done < bytes) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, content.data() + done, bytes - done, static_cast<off_t>(done)));
    if (count < 0) FailTo("read");
    if (count == 0) break;
    done += count;
  }
  content.resize(done);
  return content;
}

void File::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) FailTo("write");
    bytes.remove_prefix(count);
  }
}

void File::Sync() const {
  if (fsync(descriptor_) != 0) FailTo("write");
}

void File::LockUntilClosed() const {
  if (TEMP_FAILURE_RETRY(flock(descriptor_, LOCK_EX)) != 0) FailTo("lock");
}

void ReplaceFile(const std::filesystem::path& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);  // Keeps links.
  const fs::file_status old = fs::status(target, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    Refuse("Cannot write ", path.string(), ": it is not a regular file.");
  }
  if (access(target.parent_path().c_str(), W_OK) != 0) {
    Refuse("Cannot write ", path.string(), ": ", std::strerror(errno), ".");
  }

  const fs::path draft = target.parent_path() / Text(".tvm-miopen-", std::random_device()());
  const File file(draft, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
    file.Write(bytes);
    file.Sync();
    fs::rename(draft, target);
  } catch (const std::exception& failure) {
    fs::remove(draft, error);
    Fail(path.string(), " is unchanged. ", failure.what());
  }
}

}  // namespace tvm_miopen
