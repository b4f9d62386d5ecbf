// One of ROCm's libraries, opened at first use, so that one build serves every ROCm and loads with
// none.
#ifndef TVM_MIOPEN_CORE_LIBRARY_H_
#define TVM_MIOPEN_CORE_LIBRARY_H_

#include <filesystem>
#include <optional>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)
namespace tvm_miopen {

// The loaded library whose file name starts with `stem`.
std::optional<std::filesystem::path> LoadedFile(std::string_view stem);

// The library that holds a function. Empty for null.
std::filesystem::path FileOf(const void* function);

// Whether the file, or what it links to, is in a folder such as /usr/lib/x86_64-linux-gnu.
bool IsDebianFile(const std::filesystem::path& file);

class RocmLibrary {
 public:
  // `handle` is from dlopen, and is never closed. Errors call it `title`.
  RocmLibrary(const char* title, void* handle) : title_(title), handle_(handle) {}

  // Both also search the libraries that this one depends on.
  void* Optional(const char* function) const;  // Null if it is missing.
  void* Required(const char* function) const;

  std::filesystem::path file() const;

 private:
  const char* title_;
  void* handle_;
};

}  // namespace tvm_miopen
#pragma GCC visibility pop

// Members of a table of functions, which must start with a RocmLibrary named `library`.
#define TVM_MIOPEN_REQUIRED(name, ...)   \
  std::add_pointer_t<__VA_ARGS__> name = \
      reinterpret_cast<std::add_pointer_t<__VA_ARGS__>>(library.Required(#name));
#define TVM_MIOPEN_OPTIONAL(name, ...)   \
  std::add_pointer_t<__VA_ARGS__> name = \
      reinterpret_cast<std::add_pointer_t<__VA_ARGS__>>(library.Optional(#name));

#endif  // TVM_MIOPEN_CORE_LIBRARY_H_
