#include "core/faults/check.h"

#include <sstream>

#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

enum IndexWord { kIndexWasOutside, kOutsideIndex };
enum OverflowWord { kWasTooLarge, kWasNan };

}  // namespace

FaultCheck::FaultCheck(FaultKind kind, std::string_view text) : kind_(kind), message_(text) {
  if (kind == FaultKind::kIndex) return;
  const size_t end = text.find('\n');
  std::istringstream names{std::string(text.substr(0, end))};
  names >> name_;
  for (std::string source; names >> source;) sources_.push_back(source);
  message_ = text.substr(end + 1);
}

bool FaultCheck::PassedNan(const FlagWords& words) const {
  return kind_ == FaultKind::kOverflow && words[kWasNan] != 0;
}

std::optional<Error> FaultCheck::Fault(const FlagWords& words, bool sources_passed_nan) const {
  if (kind_ == FaultKind::kIndex) {
    if (words[kIndexWasOutside] == 0) return std::nullopt;
    return Error(Error::Kind::kIndex,
                 Text("The index ", words[kOutsideIndex], " is out of range in ", message_,
                      ". Check the model's inputs."));
  }
  // A check with no sources sees float32, where NaN is the model's own.
  const bool is_new = PassedNan(words) && !sources_.empty() && !sources_passed_nan;
  if (words[kWasTooLarge] == 0 && !is_new) return std::nullopt;
  return Error(Error::Kind::kValue, message_);
}

}  // namespace tvm_miopen
