#include "core/conv/conv_runner.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

#include "core/context/context_pool.h"
#include "core/conv/search.h"
#include "core/plans/plan_cache.h"
#include "core/rocm/capture_gate.h"
#include "core/rocm/rocblas_kernels.h"
#include "core/support/messages.h"
#include "core/support/parsing.h"

namespace tvm_miopen {
namespace {

// MIOpen calls it only in its GEMM solvers.
bool MayUseRocblas() {
  const char* gemm = std::getenv("MIOPEN_DEBUG_CONV_GEMM");
  return !gemm || !IsOneOf(Tidy(gemm), {"0", "no", "off", "false", "disable", "disabled"});
}

SharedRecipe FindOrSearch(Context& context, const ConvCall& call, const Settings& settings,
                          ConvEffort effort) {
  RecipeBook& book = context.book();
  const auto find = [&] {
    SharedRecipe known = book.Find(call.workload, settings);
    if (known ? !known->Suits(effort, settings) : effort == ConvEffort::kLoadedOnly)
      throw NoFastSolver();
    return known;
  };
  if (SharedRecipe known = find()) return known;
  const std::lock_guard lock(book.search_mutex());
  if (SharedRecipe found_meanwhile = find()) return found_meanwhile;

  if (MayUseRocblas()) RequireRocblasKernels(context.device());
  std::optional<Recipe> recipe = CachedRecipe(book.model(), settings, call.workload);
  if (!recipe || !recipe->Suits(effort, settings)) {
    recipe = SearchConv(call, settings, effort, context.workspace());
    CacheRecipe(book.model(), settings, call.workload, *recipe);
  }
  return book.Add(call.workload, *std::move(recipe), settings.max_plans);
}

void WarnOfFallback(const ConvWorkload& workload, size_t bytes) {
  static std::atomic<bool> warned{false};
  if (warned.exchange(true)) return;
  Warn("no GPU memory for a workspace of ", bytes, " bytes, so ", workload.ToString(),
       " and maybe others use a solver that needs less and may be slower.");
}

// The best recipe whose workspace can be had, with that workspace reserved.
SharedRecipe AffordableRecipe(Context& context, const ConvCall& call, ConvEffort effort) {
  Settings settings = context.settings();
  if (effort != ConvEffort::kAsSet) settings.search = Search::kNone;
  size_t refused_bytes = 0;
  while (true) {
    try {
      SharedRecipe recipe = FindOrSearch(context, call, settings, effort);
      if (context.ReserveWorkspace(recipe->workspace_bytes)) {
        if (refused_bytes > 0) WarnOfFallback(call.workload, refused_bytes);
        return recipe;
      }
      refused_bytes = recipe->workspace_bytes;
    } catch (const WorkspaceShortage& shortage) {
      refused_bytes = shortage.bytes;
    }
    settings.workspace_limit = refused_bytes - 1;
  }
}

void LaunchPlan(const ConvPlan& plan, const Context& context, const ConvBuffers& buffers,
                ConvTerms terms) {
  plan.Launch(context.handle(), buffers, context.workspace());
  if (!terms.is_trial) {
    plan.CountCall();
  } else if (std::getenv("MIOPEN_ENABLE_LOGGING")) {  // Explains the extra run in MIOpen's log.
    Notify("timing the solver ", plan.recipe().SolverName(), " in a contest");
  }
}

// MIOpen loads a solution's kernels at its first run, so only a plan that has run is kept.
void RunRecipe(Context& context, const SharedRecipe& recipe, const ConvCall& call,
               ConvTerms terms) {
  ConvPlan plan(call.workload, recipe,
                context.book().RecordUse(call.workload, context.device(), recipe));
  LaunchPlan(plan, context, call.buffers, terms);
  context.Keep(call.workload, std::move(plan));
}

void PlanAndRun(Context& context, const ConvCall& call, ConvTerms terms) {
  while (true) {
    const SharedRecipe recipe = AffordableRecipe(context, call, terms.effort);
    try {
      RunRecipe(context, recipe, call, terms);
      return;
    } catch (const Error& error) {
      if (!recipe->from_file && !recipe->from_cache) throw;
      context.book().Remove(call.workload, recipe);
      if (!recipe->from_file) {
        DistrustCachedRecipe(call.workload);
        continue;
      }
      static std::atomic<bool> warned{false};
      if (!warned.exchange(true)) {
        Warn("the loaded plan for ", call.workload.ToString(),
             " does not run here, so it is searched for anew. ", error.what());
      }
    }
  }
}

}  // namespace

void RunConv(const ConvWorkload& workload, const ConvBuffers& buffers, int device, void* stream,
             ConvTerms terms) {
  Context* context = WarmContext(device, stream);
  const ConvPlan* plan = context ? context->PlanFor(workload) : nullptr;
  if (!plan || plan->recipe().workspace_bytes > SizeOf(context->workspace()) ||
      !plan->recipe().Suits(terms.effort, context->settings())) {
    const BetweenCaptures may_search;
    Context& cold = ColdContext(device, stream);
    PlanAndRun(cold, {cold.handle(), stream, workload, buffers}, terms);
    return;
  }
  context->PinIfCapturing();
  LaunchPlan(*plan, *context, buffers, terms);
}

}  // namespace tvm_miopen
