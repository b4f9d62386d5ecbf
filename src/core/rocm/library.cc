#include "core/rocm/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

void* OpenLibrary(const char* title, std::initializer_list<const char*> file_names) {
  for (const char* name : file_names) {
    if (void* loaded = dlopen(name, RTLD_NOW | RTLD_NOLOAD)) return loaded;
  }
  std::vector<std::string> folders{""};
  if (const char* root = std::getenv("ROCM_PATH")) folders.push_back(Text(root, "/lib/"));
  folders.emplace_back("/opt/rocm/lib/");

  std::string reasons;
  for (const std::string& folder : folders) {
    for (const char* name : file_names) {
      if (void* opened = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL)) return opened;
      reasons += Text("\n  ", dlerror());
    }
  }
  Fail(title, " could not be loaded. Install ROCm 5.7 or later with ", title,
       ", or set ROCM_PATH to it; `tvm-miopen doctor` checks the set-up.", reasons);
}

}  // namespace

RocmLibrary::RocmLibrary(const char* title, std::initializer_list<const char*> file_names)
    : title_(title), handle_(OpenLibrary(title, file_names)) {}

void* RocmLibrary::Optional(const char* function) const { return dlsym(handle_, function); }

void* RocmLibrary::Required(const char* function) const {
  void* address = Optional(function);
  if (!address) Fail("This ", title_, " has no ", function, ". Install ROCm 5.7 or later.");
  return address;
}

}  // namespace tvm_miopen
