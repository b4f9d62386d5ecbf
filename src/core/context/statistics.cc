#include "core/context/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/context/context.h"
#include "core/conv/recipe_book.h"
#include "core/conv/search.h"
#include "core/conv/solver_check.h"
#include "core/matmul/handles.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

const char* AlgorithmName(miopen::Algorithm algorithm) {
  switch (algorithm) {
    case miopen::Algorithm::kGemm:
      return "GEMM";
    case miopen::Algorithm::kDirect:
      return "Direct";
    case miopen::Algorithm::kFft:
      return "FFT";
    case miopen::Algorithm::kWinograd:
      return "Winograd";
    case miopen::Algorithm::kImplicitGemm:
      return "ImplicitGEMM";
  }
  return "unknown";
}

// None of the strings here needs escaping.
std::string Quoted(const std::string& text) { return '"' + text + '"'; }

const char* JsonBool(bool value) { return value ? "true" : "false"; }

std::string JsonObject(std::initializer_list<std::pair<const char*, std::string>> fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    text += (text.empty() ? "" : ", ") + Quoted(name) + ": " + value;
  }
  return '{' + text + '}';
}

std::string LayerJson(const Layer& layer) {
  const Recipe& recipe = *layer.recipe;
  return JsonObject({
      {"workload", Quoted(layer.workload.ToString())},
      {"device", Text(layer.device)},
      {"solver", Quoted(recipe.SolverName())},
      {"algorithm", Quoted(AlgorithmName(recipe.algorithm))},
      {"time_ms", Text(std::isfinite(recipe.time_ms) ? std::max(recipe.time_ms, 0.0F) : 0.0F)},
      {"workspace_bytes", Text(recipe.workspace_bytes)},
      {"calls", Text(layer.calls->load())},
      {"loaded", JsonBool(recipe.from_file)},
  });
}

std::string SettingsJson(const Settings& settings) {
  const size_t limit = settings.workspace_limit;
  return JsonObject({
      {"search", Quoted(SearchName(settings.search))},
      {"deterministic", JsonBool(settings.deterministic)},
      {"workspace_limit", limit == kNoLimit ? "null" : Text(limit)},
      {"max_plans", Text(settings.max_plans)},
      {"check_solvers", JsonBool(settings.check_solvers)},
  });
}

}  // namespace

std::string StatisticsJson() {
  size_t workloads = 0, plans_loaded = 0;
  std::map<uint64_t, std::string> layers_by_first_use;
  for (const RecipeBook* book : RecipeBook::All()) {
    const RecipeBook::Summary summary = book->Summarize();
    workloads += summary.workloads_run;
    plans_loaded += summary.recipes_from_files;
    for (const Layer& layer : summary.layers)
      layers_by_first_use[layer.first_use] = LayerJson(layer);
  }
  std::string layers;
  for (const auto& [first_use, json] : layers_by_first_use) {
    layers += (layers.empty() ? "" : ", ") + json;
  }
  return JsonObject({
      {"finds", Text(FindCount())},
      {"checks", Text(CountChecks().checks)},
      {"checks_failed", Text(CountChecks().failed)},
      {"workloads", Text(workloads)},
      {"plans", Text(Context::ConvPlanCount())},
      {"plans_loaded", Text(plans_loaded)},
      {"handles", Text(Context::HandleCount())},
      {"handle_bytes", Text(Context::HandleBytes() + RocblasBytesHeld())},
      {"workspace_bytes", Text(DeviceBytesHeld())},
      {"settings", SettingsJson(CurrentSettings())},
      {"layers", '[' + layers + ']'},
  });
}

}  // namespace tvm_miopen
