#include "core/rocm/hazards.h"

#include <dlfcn.h>
#include <fcntl.h>

#include "core/rocm/library.h"
#include "core/support/files.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

bool IsDebianHip7(const std::filesystem::path& hip) {
  return IsDebianFile(hip) && StartsWith(hip.filename().native(), "libamdhip64.so.7");
}

}  // namespace

std::optional<Hazard> ClashingLlvm(const std::filesystem::path& hip) {
  constexpr const char* kContextConstructor = "_ZN4llvm11LLVMContextC1Ev";
  const std::filesystem::path holder = FileOf(dlsym(RTLD_DEFAULT, kContextConstructor));
  if (holder.empty() || StartsWith(holder.filename().native(), "libLLVM") || !IsDebianFile(hip)) {
    return std::nullopt;
  }
  return Hazard{Text(holder.string(), " exports the symbols of its own LLVM. They clash with the ",
                     "LLVM that this HIP uses, which can crash the process when HIP starts."),
                "Build it again with -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--exclude-libs,ALL, which "
                "hides them."};
}

std::optional<Hazard> MissingHipLink(const std::filesystem::path& hip) {
  if (!IsDebianHip7(hip) || Exists(hip.parent_path() / "libamdhip64.so")) return std::nullopt;
  return Hazard{Text("There is no libamdhip64.so in ", hip.parent_path().string(), ". Without it, ",
                     "MIOpen may fail to compile kernels (\"hip runtime failed to load\")."),
                "Run `sudo apt install libamdhip64-dev`."};
}

std::optional<Hazard> MissingAssemblySources(const std::filesystem::path& hip,
                                             const std::filesystem::path& miopen) {
  if (!IsDebianHip7(hip) || !IsDebianFile(miopen)) return std::nullopt;
  // MIOpen holds its kernels as text, and each assembly kernel ends with this instruction.
  const File file(miopen, O_RDONLY);
  if (file.ReadStart(file.Size()).find("s_endpgm") != std::string::npos) return std::nullopt;
  return Hazard{
      "This MIOpen lacks the sources of its Winograd and assembly kernels, and its Find "
      "ends the process (\"Failed to load kernel source\") unless they are turned off.",
      Text("Set ", kAssemblyVariable, "=0, or install AMD's build, which has them.")};
}

}  // namespace tvm_miopen
