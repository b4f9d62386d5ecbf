// How the core words its errors and warnings.
#ifndef TVM_MIOPEN_CORE_MESSAGES_H_
#define TVM_MIOPEN_CORE_MESSAGES_H_

#include <cstdio>
#include <locale>
#include <sstream>
#include <string>

#include "core/support/error.h"

namespace tvm_miopen {

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

// Joins a range of printable values.
template <typename Iterator>
std::string Join(Iterator first, Iterator last, const char* separator) {
  std::string text;
  for (Iterator item = first; item != last; ++item) {
    text += Text(item == first ? "" : separator, *item);
  }
  return text;
}

// For the caller's mistakes.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Refuse(const Parts&... parts) {
  throw Error(Error::Kind::kValue, Text(parts...));
}

// For everything else.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(const Parts&... parts) {
  throw Error(Error::Kind::kRuntime, Text(parts...));
}

template <typename... Parts>
void Notify(const Parts&... parts) {
  std::fputs(Text("tvm-miopen: ", parts..., "\n").c_str(), stderr);
}

template <typename... Parts>
void Warn(const Parts&... parts) {
  Notify("warning: ", parts...);
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_MESSAGES_H_
