#include "core/rocm/library.h"

#include <dlfcn.h>
#include <link.h>

#include "core/support/files.h"
#include "core/support/messages.h"

namespace tvm_miopen {

std::optional<std::filesystem::path> LoadedFile(std::string_view stem) {
  struct Query {
    std::string_view stem;
    std::optional<std::filesystem::path> found;
  } query{stem, std::nullopt};
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* data) {
    auto& [wanted, found] = *static_cast<Query*>(data);
    const std::filesystem::path file = library->dlpi_name;
    if (StartsWith(file.filename().native(), wanted)) found = file;
    return static_cast<int>(found.has_value());
  };
  dl_iterate_phdr(visit, &query);
  return query.found;
}

std::filesystem::path FileOf(const void* function) {
  Dl_info library{};
  return function && dladdr(function, &library) != 0 ? library.dli_fname : "";
}

bool IsDebianFile(const std::filesystem::path& file) {
  std::error_code ignored;
  return EndsWith(std::filesystem::canonical(file, ignored).parent_path().native(), "-linux-gnu");
}

void* RocmLibrary::Optional(const char* function) const { return dlsym(handle_, function); }

void* RocmLibrary::Required(const char* function) const {
  void* address = Optional(function);
  if (!address) {
    Fail("The ", title_, " in ", file().string(), " has no ", function,
         ". Install ROCm 5.7 or later.");
  }
  return address;
}

std::filesystem::path RocmLibrary::file() const {
  link_map* library = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&library));
  return library->l_name;
}

}  // namespace tvm_miopen
