// include/tvm_miopen.h, on top of the core.
#include <tvm_miopen.h>

#include <string>

#include "core/context/statistics.h"
#include "core/plans/plan_cache.h"
#include "core/plans/plan_io.h"
#include "core/support/messages.h"
#include "core/support/process.h"
#include "core/support/settings.h"
#include "core/tuning/layer.h"

namespace tvm_miopen {
namespace {

thread_local std::string last_error_text;
thread_local std::string statistics_text;

template <typename Work>
tvm_miopen_status StatusOf(const Work& work) {
  try {
    const CallScope call;
    work();
    return TVM_MIOPEN_OK;
  } catch (const std::exception& failure) {
    last_error_text = failure.what();
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error && error->kind() == Error::Kind::kValue ? TVM_MIOPEN_VALUE_ERROR
                                                         : TVM_MIOPEN_RUNTIME_ERROR;
  }
}

template <typename Pointee>
Pointee* NotNull(const char* name, Pointee* argument) {
  if (!argument) Refuse("The argument `", name, "` cannot be NULL.");
  return argument;
}

tvm_miopen_status TransferPlans(size_t (*transfer)(const std::string&), const char* path,
                                size_t* count) {
  return StatusOf([&] {
    if (*NotNull("path", path) == '\0') Refuse("The path of a plan file cannot be empty.");
    const size_t plans = transfer(path);
    if (count) *count = plans;
  });
}

}  // namespace
}  // namespace tvm_miopen

const char* tvm_miopen_last_error() { return tvm_miopen::last_error_text.c_str(); }

tvm_miopen_status tvm_miopen_configure(const char* name, const char* value) {
  using tvm_miopen::NotNull;
  return tvm_miopen::StatusOf(
      [&] { tvm_miopen::Configure(NotNull("name", name), NotNull("value", value)); });
}

tvm_miopen_status tvm_miopen_stats(const char** json) {
  return tvm_miopen::StatusOf([&] {
    tvm_miopen::statistics_text = tvm_miopen::StatisticsJson();
    *tvm_miopen::NotNull("json", json) = tvm_miopen::statistics_text.c_str();
  });
}

tvm_miopen_status tvm_miopen_begin_warm_up() {
  return tvm_miopen::StatusOf(tvm_miopen::BeginWarmUp);
}

tvm_miopen_status tvm_miopen_end_warm_up() { return tvm_miopen::StatusOf(tvm_miopen::EndWarmUp); }

tvm_miopen_status tvm_miopen_save_plans(const char* path, size_t* count) {
  return tvm_miopen::TransferPlans(tvm_miopen::SavePlans, path, count);
}

tvm_miopen_status tvm_miopen_load_plans(const char* path, size_t* count) {
  return tvm_miopen::TransferPlans(tvm_miopen::LoadPlans, path, count);
}

tvm_miopen_status tvm_miopen_cache_plans(const char* folder) {
  return tvm_miopen::StatusOf(
      [&] { tvm_miopen::UsePlanCache(tvm_miopen::NotNull("folder", folder)); });
}
