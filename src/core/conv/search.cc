#include "core/conv/search.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <set>

#include "core/conv/slow_notice.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

constexpr int kAlgorithmCount = 5;  // Find gives at most one result for each.

std::atomic<uint64_t> find_count{0};

struct SearchCall {
  miopen::Handle* handle;
  const ConvWorkload& workload;
  const ConvBuffers& buffers;
  const ConvDescriptors& descriptors;
  void* workspace;
  size_t workspace_bytes;
};

// The workspace sizes that solvers ask for. MIOpen's own query answers 0 for dilated convolutions
// although GEMM needs megabytes, so the solvers' estimates are added.
std::set<size_t> WorkspaceSizes(miopen::Handle* handle, const ConvDescriptors& descriptors,
                                Search search) {
  size_t queried = 0;
  TVM_MIOPEN_CALL(miopenConvolutionForwardGetWorkSpaceSize, handle, descriptors.w(),
                  descriptors.x(), descriptors.convolution(), descriptors.y(), &queried);
  std::array<miopen::SolverEstimate, 64> estimates{};
  size_t count = 0;
  TVM_MIOPEN_CALL(miopenConvolutionForwardGetSolution, handle, descriptors.w(), descriptors.x(),
                  descriptors.convolution(), descriptors.y(), estimates.size(), &count,
                  estimates.data());
  std::set<size_t> sizes{0, queried};
  for (size_t index = 0; index < count; ++index) sizes.insert(estimates.at(index).workspace_size);
  // With nothing to time, the query's answer is that of the solver which MIOpen will choose.
  if (search == Search::kNone) sizes.erase(sizes.upper_bound(queried), sizes.end());
  return sizes;
}

// Leaves its ranking in MIOpen's find database.
void RunFind(const SearchCall& call, bool exhaustive) {
  const ConvDescriptors& descriptors = call.descriptors;
  miopen::AlgorithmResult winner{};
  int count = 0;
  TVM_MIOPEN_CALL(miopenFindConvolutionForwardAlgorithm, call.handle, descriptors.x(),
                  call.buffers.x, descriptors.w(), call.buffers.w, descriptors.convolution(),
                  descriptors.y(), call.buffers.y, 1, &count, &winner, call.workspace,
                  call.workspace_bytes, exhaustive);
}

Recipe RecipeOf(miopen::Solution* solution) {
  Recipe recipe;
  TVM_MIOPEN_CALL(miopenGetSolutionWorkspaceSize, solution, &recipe.workspace_bytes);
  TVM_MIOPEN_CALL(miopenGetSolutionTime, solution, &recipe.time_ms);
  TVM_MIOPEN_CALL(miopenGetSolutionSolverId, solution, &recipe.solver_id);
  TVM_MIOPEN_CALL(miopenGetSolverIdConvAlgorithm, recipe.solver_id, &recipe.algorithm);
  size_t size = 0;
  TVM_MIOPEN_CALL(miopenGetSolutionSize, solution, &size);
  recipe.solution.resize(size);
  TVM_MIOPEN_CALL(miopenSaveSolution, solution, recipe.solution.data());
  return recipe;
}

// The fastest solution that needs no more workspace than `limit`.
std::optional<Recipe> BestSolution(const SearchCall& call, miopen::FindMode mode, size_t limit) {
  miopen::FindOptions* created = nullptr;
  TVM_MIOPEN_CALL(miopenCreateFindOptions, &created);
  const miopen::Owned<miopen::FindOptions> options(created);
  TVM_MIOPEN_CALL(miopenSetFindOptionPreallocatedWorkspace, created, call.workspace,
                  call.workspace_bytes);
  for (const miopen::TensorArgument& tensor :
       SolutionArguments(call.workload.transposed, call.buffers)) {
    TVM_MIOPEN_CALL(miopenSetFindOptionPreallocatedTensor, created, tensor.id, tensor.buffer);
  }

  std::array<miopen::Solution*, kAlgorithmCount> found{};
  size_t count = 0;
  TVM_MIOPEN_CALL(miopenFindSolutions, call.handle, call.descriptors.MakeProblem(mode).get(),
                  created, found.data(), &count, found.size());
  const std::vector<miopen::Owned<miopen::Solution>> solutions(found.begin(),
                                                               found.begin() + count);
  for (const auto& solution : solutions) {
    Recipe recipe = RecipeOf(solution.get());
    if (recipe.workspace_bytes <= limit) return recipe;
  }
  return std::nullopt;
}

}  // namespace

std::variant<Recipe, OutOfMemory> SearchConv(miopen::Handle* handle, const ConvWorkload& workload,
                                             const ConvBuffers& buffers, const Settings& settings,
                                             const DeviceMemory& workspace) {
  static SlowNotice notice(
      std::chrono::seconds(3),
      "MIOpen is compiling and timing kernels for each new convolution shape, which can take "
      "minutes the first time. `tvm-miopen tune` does this ahead of time, and "
      "TVM_MIOPEN_SEARCH=fast or none shortens it.");
  std::optional<SlowNotice::Timer> timer;
  if (settings.search != Search::kTune) timer.emplace(notice);

  ConvDescriptors descriptors(workload, settings.deterministic);
  // In its default mode MIOpen trusts any database entry, and skips solvers that are slow to build.
  if (settings.search == Search::kTune) descriptors.SetFindMode(miopen::FindMode::kNormal);
  if (settings.search == Search::kNone) descriptors.SetFindMode(miopen::FindMode::kFast);

  const size_t limit = settings.workspace_limit;
  const std::set<size_t> sizes = WorkspaceSizes(handle, descriptors, settings.search);
  const size_t bytes = *std::prev(sizes.upper_bound(limit));
  const bool every_solver_fits = bytes == *sizes.rbegin();
  DeviceMemory larger;
  if (bytes > SizeOf(workspace)) {
    larger = TryAllocate(bytes);
    if (!larger) return OutOfMemory{bytes};
  }
  void* memory = bytes == 0 ? nullptr : (larger ? larger : workspace).get();
  const SearchCall call{handle, workload, buffers, descriptors, memory, bytes};

  std::optional<Recipe> recipe;
  if (settings.search == Search::kNone) {
    recipe = BestSolution(call, miopen::FindMode::kFast, limit);
  } else {
    // MIOpen does not store a ranking that left a solver out, so BestSolution would time them all
    // again; and before ROCm 7 tuning could overrun a short workspace.
    if (every_solver_fits) RunFind(call, settings.search >= Search::kExhaustive);
    recipe = BestSolution(call, miopen::FindMode::kHybrid, limit);
    ++find_count;
  }
  // Older MIOpen answers with its database's winner, whatever workspace that needs.
  if (!recipe) recipe = BestSolution(call, miopen::FindMode::kNormal, limit);
  if (!recipe) {
    Fail("miopenFindSolutions found no solver",
         every_solver_fits
             ? ". Try another layout or type, and unset any MIOPEN_DEBUG_* variable."
             : Text(" that needs at most ", limit, " bytes of workspace; ", *sizes.rbegin(),
                    " would do. Raise workspace_limit, or free GPU memory."));
  }
  recipe->deterministic = settings.deterministic;
  recipe->search = settings.search;
  recipe->workspace_limit = every_solver_fits ? kNoLimit : limit;
  return *std::move(recipe);
}

uint64_t FindCount() { return find_count; }

}  // namespace tvm_miopen
