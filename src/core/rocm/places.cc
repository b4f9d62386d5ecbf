#include "core/rocm/places.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>

#include "core/rocm/library.h"
#include "core/support/files.h"

namespace tvm_miopen {
namespace {

using Path = std::filesystem::path;

// The Python package puts its `sys.path` here, since the core cannot ask for it.
constexpr const char* kImportPathVariable = "TVM_MIOPEN_IMPORT_PATH";

std::vector<Path> FoldersIn(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream entries(value ? value : "");
  std::vector<Path> folders;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  return folders;
}

RocmPlace UnderPrefix(RocmSource source, const Path& prefix) {
  return {source, prefix, {prefix / "lib", prefix / "lib64", prefix / "lib/x86_64-linux-gnu"}};
}

RocmPlace AroundFolder(RocmSource source, const Path& folder) {
  return {source, (folder / "..").lexically_normal(), {folder}};
}

// A C++ program has no import path, but this library may be in site-packages/tvm_miopen_fix/lib.
std::vector<Path> PackageFolders() {
  std::vector<Path> folders = FoldersIn(kImportPathVariable);
  const Path own_file = FileOf(reinterpret_cast<const void*>(&PackageFolders));
  folders.push_back(own_file.parent_path() / "../..");
  return folders;
}

// AMD's wheel of HIP and the compile tools. Its name may end in a version.
std::optional<Path> CoreWheel() {
  for (const Path& packages : PackageFolders()) {
    for (const Path& wheel : EntriesStartingWith(packages, "_rocm_sdk_core")) {
      if (Exists(wheel / "lib")) return wheel.lexically_normal();
    }
  }
  return std::nullopt;
}

// What `import torch` would load, whenever that happens.
std::optional<RocmPlace> PlaceOfPyTorch() {
  if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized")) return std::nullopt;
  for (const Path& packages : FoldersIn(kImportPathVariable)) {
    const Path torch = packages / "torch";
    if (!Exists(torch / "lib")) continue;
    // AMD's builds load the wheels, and PyTorch's own carry a copy.
    const std::optional<Path> wheel = Exists(torch / "_rocm_init.py") ? CoreWheel() : std::nullopt;
    return UnderPrefix(RocmSource::kPyTorch, wheel.value_or(torch));
  }
  return std::nullopt;
}

}  // namespace

const char* SourceName(RocmSource source) {
  constexpr std::array kNames{"already loaded",  "PyTorch's", "ROCM_PATH",         "pip",
                              "LD_LIBRARY_PATH", "/opt/rocm", "the distribution's"};
  return kNames.at(static_cast<size_t>(source));
}

std::vector<RocmPlace> RocmPlaces(const Path& system_root) {
  std::vector<RocmPlace> places;
  if (const auto loaded = LoadedFile("libamdhip64")) {
    places.push_back(AroundFolder(RocmSource::kLoaded, loaded->parent_path()));
  }
  if (const auto torch = PlaceOfPyTorch()) places.push_back(*torch);
  if (const char* named = std::getenv("ROCM_PATH"); named && *named) {
    places.push_back(UnderPrefix(RocmSource::kRocmPath, ExpandHome(named)));
  }
  if (const auto wheel = CoreWheel()) places.push_back(UnderPrefix(RocmSource::kPip, *wheel));
  for (const Path& folder : FoldersIn("LD_LIBRARY_PATH")) {
    if (EntriesStartingWith(folder, "libamdhip64").empty()) continue;
    places.push_back(AroundFolder(RocmSource::kLibraryPath, folder));
  }
  for (const char* prefix : {"opt/rocm", "opt/rocm/core"}) {  // The second is that of ROCm 10.
    places.push_back(UnderPrefix(RocmSource::kOptRocm, system_root / prefix));
  }
  places.push_back({RocmSource::kDistribution, system_root / "usr", {}});
  return places;
}

}  // namespace tvm_miopen
