#include "core/context/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "core/context/context.h"
#include "core/conv/recipe_book.h"
#include "core/conv/search.h"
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

// No call of MIOpen names a solver, but a saved solution is MessagePack with a "solver" string.
std::string SolverName(const Recipe& recipe) {
  constexpr std::string_view kKey = "\xa6solver";
  constexpr unsigned char kLengthFollows = 0xd9, kShortLengthMask = 0x1f;
  const size_t key = recipe.solution.rfind(kKey);
  if (key != std::string::npos && key + kKey.size() + 2 <= recipe.solution.size()) {
    size_t position = key + kKey.size();
    const auto next = [&] { return static_cast<unsigned char>(recipe.solution[position++]); };
    const unsigned char tag = next();
    const size_t length = tag == kLengthFollows ? next() : tag & kShortLengthMask;
    std::string name = recipe.solution.substr(position, length);
    const auto needs_escape = [](unsigned char c) {
      return c < ' ' || c > '~' || c == '"' || c == '\\';
    };
    if (std::none_of(name.begin(), name.end(), needs_escape)) return name;
  }
  return Text("solver ", recipe.solver_id);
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
      {"solver", Quoted(SolverName(recipe))},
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
      {"workloads", Text(workloads)},
      {"plans", Text(Context::ConvPlanCount())},
      {"plans_loaded", Text(plans_loaded)},
      {"handles", Text(Context::HandleCount())},
      {"workspace_bytes", Text(DeviceBytesHeld())},
      {"settings", SettingsJson(CurrentSettings())},
      {"layers", '[' + layers + ']'},
  });
}

}  // namespace tvm_miopen
