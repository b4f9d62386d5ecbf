// Set-ups in which ROCm would end the process, with no word on the cause or the fix.
#ifndef TVM_MIOPEN_CORE_HAZARDS_H_
#define TVM_MIOPEN_CORE_HAZARDS_H_

#include <filesystem>
#include <optional>
#include <string>

#pragma GCC visibility push(default)
namespace tvm_miopen {

struct Hazard {
  std::string problem;
  std::string fix;
};

// An LLVM that is linked into a library such as libtvm, with its symbols visible, stands in for
// parts of the shared one that Debian's HIP uses.
std::optional<Hazard> ClashingLlvm(const std::filesystem::path& hip);

// Debian's hipRTC 7 opens HIP by a name that only the development package has.
std::optional<Hazard> MissingHipLink(const std::filesystem::path& hip);

// Debian's MIOpen for ROCm 7 has the solvers of assembly kernels but not their sources.
std::optional<Hazard> MissingAssemblySources(const std::filesystem::path& hip,
                                             const std::filesystem::path& miopen);
constexpr const char* kAssemblyVariable = "MIOPEN_DEBUG_GCN_ASM_KERNELS";

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_HAZARDS_H_
