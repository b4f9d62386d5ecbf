#include "core/rocm/loading.h"

#include <dlfcn.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "core/rocm/device.h"
#include "core/support/files.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

using Path = std::filesystem::path;

struct Wanted {
  const char* title;
  const char* stem;
  std::vector<const char*> versions;  // Newest first.

  std::string FileName(const char* version) const { return Text(stem, ".so", version); }
};

RocmLibrary OpenFile(const char* title, const Path& file) {
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    Fail(title, " could not be loaded from ", file.string(), ": ", dlerror(),
         ". Repair that installation; `tvm-miopen doctor` checks the set-up.");
  }
  return {title, handle};
}

std::optional<RocmLibrary> OpenLoaded(const Wanted& wanted) {
  const std::optional<Path> file = LoadedFile(wanted.FileName(""));
  return file ? std::optional(OpenFile(wanted.title, *file)) : std::nullopt;
}

std::optional<RocmLibrary> OpenIn(const Wanted& wanted, const std::vector<Path>& folders) {
  std::vector<const char*> versions = wanted.versions;
  versions.push_back("");  // PyTorch's copies have none in their names.
  for (const Path& folder : folders) {
    for (const char* version : versions) {
      const Path file = folder / wanted.FileName(version);
      if (Exists(file)) return OpenFile(wanted.title, file);
    }
  }
  return std::nullopt;
}

// `sought` says where it has been sought in vain.
RocmLibrary OpenByLoader(const Wanted& wanted, const std::string& sought) {
  std::string reasons;
  for (const char* version : wanted.versions) {
    if (void* handle = dlopen(wanted.FileName(version).c_str(), RTLD_NOW | RTLD_LOCAL)) {
      return {wanted.title, handle};
    }
    reasons += Text("\n  ", dlerror());
  }
  Fail(wanted.title, " could not be loaded. Install ROCm 5.7 or later with ", wanted.title,
       ", or set ROCM_PATH to it; `tvm-miopen doctor` checks the set-up. It is not ", sought,
       ", and the loader says:", reasons);
}

// A PyTorch that was built against an installed ROCm has no copy, but its libraries know which.
std::optional<RocmLibrary> OpenThroughPyTorch(const Wanted& hip, const Path& torch) {
  const Path user_of_hip = torch / "lib/libc10_hip.so";
  if (Exists(user_of_hip)) OpenFile("PyTorch's HIP", user_of_hip);
  return OpenLoaded(hip);
}

// A wheel's name may hold a family, such as gfx110X_all, where X is any digit.
bool WheelServes(const Path& wheel, const std::string& architecture) {
  const std::string name = wheel.filename().native();
  const std::string family = architecture.substr(0, architecture.size() - 1) + 'X';
  return name.find(architecture) != name.npos || name.find(family) != name.npos;
}

// The folders of AMD's wheels of MIOpen, beside the one that has HIP. Best first.
std::vector<Path> LibraryWheelFolders(const Path& core_wheel) {
  const auto wheels = EntriesStartingWith(core_wheel.parent_path(), "_rocm_sdk_libraries");
  std::string wanted;
  if (const char* family = std::getenv("ROCM_SDK_TARGET_FAMILY"); family && *family) {
    wanted = std::string(family).substr(0, std::string(family).find('-'));
  } else if (wheels.size() > 1) {
    wanted = WithoutFeatures(ModelOf(CurrentDevice()).architecture);
  }
  std::vector<Path> folders;
  for (const Path& wheel : wheels) {
    const bool serves = !wanted.empty() && WheelServes(wheel, wanted);
    folders.insert(serves ? folders.begin() : folders.end(), wheel / "lib");
  }
  return folders;
}

}  // namespace

OpenedHip OpenHip(const Path& system_root) {
  const Wanted hip{"HIP", "libamdhip64", {".7", ".6", ".5"}};
  if (const auto loaded = OpenLoaded(hip)) return {*loaded, RocmSource::kLoaded};
  std::vector<std::string> prefixes;
  for (const RocmPlace& place : RocmPlaces(system_root)) {
    std::optional<RocmLibrary> found = OpenIn(hip, place.folders);
    if (!found && place.source == RocmSource::kPyTorch) {
      found = OpenThroughPyTorch(hip, place.prefix);
    }
    if (found) return {*found, place.source};
    if (!place.folders.empty()) prefixes.push_back(place.prefix.string());
  }
  return {OpenByLoader(hip, "in " + Join(prefixes.begin(), prefixes.end(), " or ")),
          RocmSource::kDistribution};
}

RocmLibrary OpenMiopen() {
  const Wanted miopen{"MIOpen", "libMIOpen", {".1"}};
  const Path hip_folder = OpenHip().library.file().parent_path();
  if (const auto loaded = OpenLoaded(miopen)) return *loaded;
  if (const auto beside_hip = OpenIn(miopen, {hip_folder})) return *beside_hip;
  const Path prefix = hip_folder.parent_path();
  if (!StartsWith(prefix.filename().native(), "_rocm_sdk_core")) {
    return OpenByLoader(miopen, "beside HIP in " + hip_folder.string());
  }
  // Any other MIOpen would bring a second HIP.
  if (const auto wheel = OpenIn(miopen, LibraryWheelFolders(prefix))) return *wheel;
  Fail("MIOpen could not be loaded: HIP is from pip (", prefix.string(), "), but MIOpen's wheel ",
       "is missing. Run `pip install 'rocm[libraries,device-gfx1100]'` with your GPU's ",
       "architecture, and the index that HIP came from.");
}

}  // namespace tvm_miopen
