// The outcome of a search. Unlike a plan, it is bound to no handle, so threads, GPUs of one model
// and plan files can share it.
#ifndef TVM_MIOPEN_CORE_RECIPE_H_
#define TVM_MIOPEN_CORE_RECIPE_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/rocm/miopen_api.h"
#include "core/support/settings.h"

namespace tvm_miopen {

// How a convolution may come by its recipe. The last two are for layers that have a kernel of ours
// to fall back on, and end in NoFastSolver.
enum class ConvEffort {
  kAsSet,       // The search of the settings.
  kUntimed,     // A known recipe, or MIOpen's answer with nothing timed. Never the naive solver.
  kLoadedOnly,  // A recipe from a plan file.
};

struct Recipe {
  std::string solution;  // From miopenSaveSolution. Empty for a solver known only by its number.
  uint64_t solver_id = 0;
  miopen::Algorithm algorithm = miopen::Algorithm::kGemm;
  float time_ms = 0;
  size_t workspace_bytes = 0;

  // The terms under which it won.
  bool deterministic = false;
  Search search = Search::kExhaustive;
  size_t workspace_limit = kNoLimit;
  bool checked = false;
  bool from_file = false;
  bool from_cache = false;  // An earlier process has found it, under the same terms.

  std::string SolverName() const;

  // MIOpen's reference kernel, forward and backward. A solver's number never changes.
  bool IsNaive() const { return solver_id == 85 || solver_id == 86; }

  bool Suits(ConvEffort effort, const Settings& settings) const {
    if (effort == ConvEffort::kAsSet) return search >= settings.search;
    return effort == ConvEffort::kUntimed ? !IsNaive() : from_file;
  }

  // Older plan files leave it to MIOpen whether float16 is computed in bfloat16.
  void ForbidBfloat16ForFloat16();

  // Whether a new search under these settings could do no better.
  bool Serves(const Settings& settings) const {
    return deterministic == settings.deterministic && search >= settings.search &&
           workspace_bytes <= settings.workspace_limit &&
           settings.workspace_limit <= workspace_limit &&
           (checked || from_file || !settings.check_solvers);
  }
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_RECIPE_H_
