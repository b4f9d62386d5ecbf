// One check in a kernel, as a library describes it. docs/dev/formats.md has the texts and words.
#ifndef TVM_MIOPEN_CORE_FAULT_CHECK_H_
#define TVM_MIOPEN_CORE_FAULT_CHECK_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/error.h"

namespace tvm_miopen {

enum class FaultKind { kIndex, kOverflow };

// What a kernel has written. All words are zero until it finds something.
using FlagWords = std::array<int64_t, 2>;

class FaultCheck {
 public:
  FaultCheck(FaultKind kind, std::string_view text);

  // The names by which checks for overflow know each other. `sources` are the nearest before it.
  const std::string& name() const { return name_; }
  const std::vector<std::string>& sources() const { return sources_; }

  bool PassedNan(const FlagWords& words) const;

  // Empty if the flag shows only a NaN that is the model's own.
  std::optional<Error> Fault(const FlagWords& words, bool sources_passed_nan) const;

 private:
  FaultKind kind_;
  std::string name_;
  std::vector<std::string> sources_;
  std::string message_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_FAULT_CHECK_H_
