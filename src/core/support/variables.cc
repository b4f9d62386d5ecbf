#include "core/support/variables.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/support/files.h"
#include "core/support/messages.h"
#include "core/support/parsing.h"

namespace tvm_miopen {
namespace {

// With those that only the Python package reads. A test holds the list against the sources.
constexpr std::array<std::string_view, 12> kVariables = {
    "TVM_MIOPEN_CACHE_DIR",     "TVM_MIOPEN_CHECK_SOLVERS", "TVM_MIOPEN_CODE_OBJECT_VERSION",
    "TVM_MIOPEN_DEBIAN_MIRROR", "TVM_MIOPEN_DETERMINISTIC", "TVM_MIOPEN_IMPORT_PATH",
    "TVM_MIOPEN_MAX_PLANS",     "TVM_MIOPEN_MODEL_CACHE",   "TVM_MIOPEN_MODEL_CACHE_LIMIT",
    "TVM_MIOPEN_PLANS",         "TVM_MIOPEN_SEARCH",        "TVM_MIOPEN_WORKSPACE_LIMIT"};
constexpr std::string_view kCheckedByTheirCommand = "TVM_MIOPEN_SIM_";

size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != b[i - 1])});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

std::string_view NearestVariable(const std::string& name) {
  const auto distance = [&](std::string_view known) {
    return EditDistance(Tidy(name), Tidy(std::string(known)));
  };
  return *std::min_element(kVariables.begin(), kVariables.end(),
                           [&](auto a, auto b) { return distance(a) < distance(b); });
}

[[gnu::constructor]] void CheckVariablesAtStart() { WarnOfUnknownVariables(); }

}  // namespace

void WarnOfUnknownVariables() {
  static std::mutex mutex;
  static auto* const named = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string name(assignment.substr(0, assignment.find('=')));
    if (!StartsWith(Tidy(name), "tvm_miopen_") || StartsWith(name, kCheckedByTheirCommand) ||
        std::find(kVariables.begin(), kVariables.end(), name) != kVariables.end() ||
        !named->insert(name).second) {
      continue;
    }
    Warn(name, " is ignored, since there is no such variable. Did you mean ", NearestVariable(name),
         "?");
  }
}

}  // namespace tvm_miopen
