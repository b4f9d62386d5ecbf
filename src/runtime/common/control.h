// The functions of tvm_miopen.h with C++ types and exceptions, for each binding to expose.
// They use only the C API, so that a TVM with the core built in answers for the whole process.
#ifndef TVM_MIOPEN_CONTROL_H_
#define TVM_MIOPEN_CONTROL_H_

#include <tvm_miopen.h>

#include <cstdint>
#include <string>

#include "core/support/error.h"

namespace tvm_miopen::control {

inline void Require(tvm_miopen_status status) {
  if (status == TVM_MIOPEN_OK) return;
  const bool mistake = status == TVM_MIOPEN_VALUE_ERROR;
  throw Error(mistake ? Error::Kind::kValue : Error::Kind::kRuntime, tvm_miopen_last_error());
}

inline const char* CString(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw Error(Error::Kind::kValue, "embedded null byte");
  return text.c_str();
}

inline void Configure(const std::string& name, const std::string& value) {
  Require(tvm_miopen_configure(CString(name), CString(value)));
}

inline std::string Stats() {
  const char* json = nullptr;
  Require(tvm_miopen_stats(&json));
  return json;
}

inline void BeginWarmUp() { Require(tvm_miopen_begin_warm_up()); }

inline void EndWarmUp() { Require(tvm_miopen_end_warm_up()); }

inline int64_t SavePlans(const std::string& path) {
  size_t count = 0;
  Require(tvm_miopen_save_plans(CString(path), &count));
  return static_cast<int64_t>(count);
}

inline int64_t LoadPlans(const std::string& path) {
  size_t count = 0;
  Require(tvm_miopen_load_plans(CString(path), &count));
  return static_cast<int64_t>(count);
}

inline void CachePlans(const std::string& folder) {
  Require(tvm_miopen_cache_plans(CString(folder)));
}

template <auto kValue>
struct Function {
  static constexpr auto kPointer = kValue;
};

// Calls `expose(packed function's name, Function)` for each. Every argument is text.
template <typename Expose>
void ForEachFunction(const Expose& expose) {
  expose("tvm_miopen_fix.configure", Function<Configure>());
  expose("tvm_miopen_fix.stats", Function<Stats>());
  expose("tvm_miopen_fix.begin_warm_up", Function<BeginWarmUp>());
  expose("tvm_miopen_fix.end_warm_up", Function<EndWarmUp>());
  expose("tvm_miopen_fix.save_plans", Function<SavePlans>());
  expose("tvm_miopen_fix.load_plans", Function<LoadPlans>());
  expose("tvm_miopen_fix.cache_plans", Function<CachePlans>());
}

}  // namespace tvm_miopen::control

#endif  // TVM_MIOPEN_CONTROL_H_
