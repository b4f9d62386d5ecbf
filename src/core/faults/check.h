// One check in a kernel, as a library describes it. docs/dev/formats.md has the texts and words.
#ifndef TVM_MIOPEN_CORE_FAULT_CHECK_H_
#define TVM_MIOPEN_CORE_FAULT_CHECK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/error.h"

namespace tvm_miopen {

enum class FaultKind { kIndex, kOverflow };

// What a kernel has written. All words are zero until it finds something.
using FlagWords = std::array<int64_t, 3>;
constexpr size_t WordCount(FaultKind kind) { return kind == FaultKind::kIndex ? 2 : 3; }

// The values that are not finite, of those that have passed a check.
struct NotFinite {
  bool infinity = false;
  bool nan = false;

  NotFinite& operator|=(NotFinite other) {
    infinity |= other.infinity;
    nan |= other.nan;
    return *this;
  }
};

class FaultCheck {
 public:
  FaultCheck(FaultKind kind, std::string_view text);

  // The names by which checks for overflow know each other. `sources` are the nearest before it.
  const std::string& name() const { return name_; }
  const std::vector<std::string>& sources() const { return sources_; }

  NotFinite Passed(const FlagWords& words) const;

  // Empty if the flag shows only what follows from the values that have passed the sources.
  std::optional<Error> Fault(const FlagWords& words, NotFinite from_sources) const;

 private:
  FaultKind kind_;
  std::string name_;
  std::vector<std::string> sources_;
  std::string message_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_FAULT_CHECK_H_
