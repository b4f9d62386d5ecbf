// Keeps what searches and contests find in a folder, so that later processes need not repeat them.
//
// It is asked only where a search or contest would otherwise start, so plan files come first and
// the warm path never comes here. It answers only with what was found under the same settings.
// Nothing here throws: a folder that cannot be read or written only costs time.
#ifndef TVM_MIOPEN_CORE_PLAN_CACHE_H_
#define TVM_MIOPEN_CORE_PLAN_CACHE_H_

#include <optional>
#include <string>
#include <vector>

#include "core/conv/recipe.h"
#include "core/conv/workload.h"
#include "core/rocm/device.h"
#include "core/tuning/outcome.h"

namespace tvm_miopen {

// For the whole process. The folder must exist. An empty name turns the cache off, as at the start.
void UsePlanCache(const std::string& folder);

std::optional<Recipe> CachedRecipe(const GpuModel& gpu, const Settings& settings,
                                   const ConvWorkload& workload);
void CacheRecipe(const GpuModel& gpu, const Settings& settings, const ConvWorkload& workload,
                 const Recipe& recipe);
// For a cached recipe that does not run. This process gets no other for the workload.
void DistrustCachedRecipe(const ConvWorkload& workload);

// One for each size of the layer that has had a contest.
std::vector<Outcome> CachedOutcomes(const GpuModel& gpu, const Settings& settings,
                                    const std::string& key);
void CacheOutcome(const GpuModel& gpu, const Settings& settings, const Outcome& outcome);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_PLAN_CACHE_H_
