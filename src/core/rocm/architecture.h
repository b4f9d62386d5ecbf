// Which GPUs run the code of a target, which may be generic: one for a whole family.
#ifndef TVM_MIOPEN_CORE_ARCHITECTURE_H_
#define TVM_MIOPEN_CORE_ARCHITECTURE_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "core/support/files.h"

namespace tvm_miopen {

inline bool IsGeneric(std::string_view target) { return EndsWith(target, "-generic"); }

// Both are without features. The families are those of LLVM's AMDGPU guide. Most go by their
// names: gfx10-3-generic is for the GPUs whose names start with gfx103.
inline bool RunsOn(std::string_view target, std::string_view gpu) {
  if (!IsGeneric(target)) return target == gpu;
  if (target == "gfx9-generic")
    return StartsWith(gpu, "gfx90") && gpu != "gfx908" && gpu != "gfx90a";
  if (target == "gfx9-4-generic") return StartsWith(gpu, "gfx94") || StartsWith(gpu, "gfx95");
  if (target == "gfx12-generic") return StartsWith(gpu, "gfx120");
  std::string start(target.substr(0, target.rfind('-')));
  start.erase(std::remove(start.begin(), start.end(), '-'), start.end());
  return StartsWith(gpu, start);
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_ARCHITECTURE_H_
