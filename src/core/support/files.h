// The few file operations that the standard library lacks.
#ifndef TVM_MIOPEN_CORE_FILES_H_
#define TVM_MIOPEN_CORE_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tvm_miopen {

// Replaces a leading ~ by the home folder.
std::filesystem::path ExpandHome(const std::string& path);

// Neither throws: what cannot be read is not there. The entries are sorted.
bool Exists(const std::filesystem::path& path);
std::vector<std::filesystem::path> EntriesStartingWith(const std::filesystem::path& folder,
                                                       std::string_view start);

inline bool StartsWith(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

inline bool EndsWith(std::string_view text, std::string_view ending) {
  return text.size() >= ending.size() && text.substr(text.size() - ending.size()) == ending;
}

// An open regular file. Every failure is an error that names it.
class File {
 public:
  File(const std::filesystem::path& path, int flags);  // The flags of open(2).
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  size_t Size() const;
  std::string ReadStart(size_t bytes) const;  // Gives less if the file is shorter.
  void Write(std::string_view bytes) const;
  void Sync() const;
  void LockUntilClosed() const;

 private:
  [[noreturn]] void FailTo(const char* action) const;

  std::filesystem::path path_;
  int descriptor_;
};

// Whenever the process dies, the path holds either all of the old bytes or all of the new.
void ReplaceFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_FILES_H_
