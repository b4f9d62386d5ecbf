// Opens ROCm's libraries at first use, so that one build serves ROCm 5.7 to 7 and loads with none.
#ifndef TVM_MIOPEN_CORE_LIBRARY_H_
#define TVM_MIOPEN_CORE_LIBRARY_H_

#include <initializer_list>
#include <type_traits>

#pragma GCC visibility push(default)
namespace tvm_miopen {

class RocmLibrary {
 public:
  // Takes the one of `file_names` that is loaded already, else the first that is found on the
  // loader's path, in ROCM_PATH or in /opt/rocm. It is never closed. Errors call it `title`.
  RocmLibrary(const char* title, std::initializer_list<const char*> file_names);

  // Both also search the libraries that this one depends on.
  void* Optional(const char* function) const;  // Null if it is missing.
  void* Required(const char* function) const;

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
