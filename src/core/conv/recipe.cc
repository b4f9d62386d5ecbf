#include "core/conv/recipe.h"

#include <algorithm>
#include <string_view>

#include "core/support/messages.h"

namespace tvm_miopen {

// No call of MIOpen names a solver, but a saved solution is MessagePack with a "solver" string.
std::string Recipe::SolverName() const {
  constexpr std::string_view kKey = "\xa6solver";
  constexpr unsigned char kLengthFollows = 0xd9, kShortLengthMask = 0x1f;
  const size_t key = solution.rfind(kKey);
  if (key != std::string::npos && key + kKey.size() + 2 <= solution.size()) {
    size_t position = key + kKey.size();
    const auto next = [&] { return static_cast<unsigned char>(solution[position++]); };
    const unsigned char tag = next();
    const size_t length = tag == kLengthFollows ? next() : tag & kShortLengthMask;
    std::string name = solution.substr(position, length);
    const auto needs_escape = [](unsigned char c) {
      return c < ' ' || c > '~' || c == '"' || c == '\\';
    };
    if (std::none_of(name.begin(), name.end(), needs_escape)) return name;
  }
  return Text("number ", solver_id);
}

// No call of MIOpen changes a solution. In its MessagePack, -1 and 0 are one byte each.
void Recipe::ForbidBfloat16ForFloat16() {
  constexpr std::string_view kDefault = "gfx90aFp16alt\x81\xa5value\xff";
  const size_t start = solution.rfind(kDefault);
  if (start != std::string::npos) solution[start + kDefault.size() - 1] = 0;
}

}  // namespace tvm_miopen
