// Words, numbers and sizes as people type them, for the settings and the command line.
#ifndef TVM_MIOPEN_CORE_PARSING_H_
#define TVM_MIOPEN_CORE_PARSING_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace tvm_miopen {

// Lower case, without the spaces around it.
inline std::string Tidy(std::string text) {
  constexpr const char* kSpaces = " \t\r\n";
  text.erase(0, text.find_first_not_of(kSpaces));
  text.erase(text.find_last_not_of(kSpaces) + 1);
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

inline bool IsOneOf(const std::string& text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

// Digits with at most one point. strtod would follow the locale, and take "nan" and "-1".
inline std::optional<long double> ParseDecimal(const std::string& text) {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  long double number = 0;
  if (text.find_first_not_of("0123456789.") != std::string::npos) return std::nullopt;
  if (!(stream >> number) || !stream.eof()) return std::nullopt;
  return number;
}

// Bytes, up to SIZE_MAX. K and KiB are 1024, and kB is 1000. M, G and T go on likewise.
inline std::optional<size_t> ParseSize(const std::string& typed) {
  const std::string text = Tidy(typed);
  const size_t unit_start = std::min(text.find_first_not_of("0123456789."), text.size());
  std::optional<long double> bytes = ParseDecimal(text.substr(0, unit_start));
  if (!bytes) return std::nullopt;
  const std::string unit = Tidy(text.substr(unit_start));
  if (!IsOneOf(unit, {"", "b", "bytes"})) {
    const size_t prefix = std::string_view("kmgt").find(unit[0]);
    const std::string suffix = unit.substr(1);
    if (prefix == unit.npos || !IsOneOf(suffix, {"", "i", "ib", "b"})) return std::nullopt;
    for (size_t power = 0; power <= prefix; ++power) *bytes *= suffix == "b" ? 1000 : 1024;
  }
  return *bytes < SIZE_MAX ? static_cast<size_t>(*bytes) : SIZE_MAX;
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_PARSING_H_
