#include "core/plans/plan_cache.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "core/plans/plan_file.h"
#include "core/support/checksum.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

// The plans are spread over many small plan files, so that reading or adding one stays cheap. A
// full file drops its oldest, which bounds the folder of a service whose shapes keep changing.
constexpr uint32_t kShardCount = 256;
constexpr size_t kPlansPerShard = 64;

struct PlanCacheState {
  std::mutex mutex;
  std::filesystem::path folder;
  std::unordered_set<ConvWorkload, WorkloadBytes, WorkloadBytes> distrusted;
};

// Never destroyed: other threads may still use it at exit.
PlanCacheState& PlanCache() {
  static auto* state = new PlanCacheState;
  return *state;
}

// The file for one workload or layer, and for those that share it by chance.
class Shard {
 public:
  Shard(const GpuModel& gpu, const Settings& settings, const ConvWorkload& workload)
      : Shard(gpu, settings, "solvers", workload.ToString(), miopen::Build()) {}
  Shard(const GpuModel& gpu, const Settings& settings, const std::string& key)
      : Shard(gpu, settings, settings.search_is_set ? "contests" : "auto-contests", key, "") {}

  // A file that is missing, damaged or stale counts as empty.
  GpuPlans Read() const {
    try {
      PlanFile plans = ReadPlanFile(File(path_, O_RDONLY | O_NOFOLLOW));
      if (plans.miopen_build == build_ && plans.gpus.size() == 1 && plans.gpus[0].model == gpu_)
        return std::move(plans.gpus[0]);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next write replaces it.
    }
    return {gpu_, {}, {}, {}, {}};
  }

  // Puts `item` in the place of those that it `replaces`, and keeps what other processes wrote.
  template <typename Item, typename Replaces>
  void Add(std::vector<Item> GpuPlans::* list, Item item, const Replaces& replaces) const {
    namespace fs = std::filesystem;
    if (path_.empty()) return;
    const fs::path draft = path_.parent_path() / "draft";
    try {
      const File lock(path_.parent_path() / "lock", O_WRONLY | O_CREAT | O_NOFOLLOW);
      lock.LockUntilClosed();
      PlanFile plans{build_, {Read()}};
      std::vector<Item>& items = plans.gpus[0].*list;
      items.erase(std::remove_if(items.begin(), items.end(), replaces), items.end());
      if (items.size() >= kPlansPerShard) items.erase(items.begin());
      items.push_back(std::move(item));
      // With no sync, since a request is waiting. The checksum finds what a power cut leaves.
      fs::remove(draft);
      File(draft, O_WRONLY | O_CREAT | O_EXCL).Write(EncodePlanFile(plans));
      fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
      fs::rename(draft, path_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it only costs time.
    }
  }

 private:
  Shard(const GpuModel& gpu, const Settings& settings, const char* kind, const std::string& subject,
        std::string build)
      : gpu_(gpu), build_(std::move(build)) {
    const size_t limit = settings.workspace_limit;
    const std::lock_guard lock(PlanCache().mutex);
    if (PlanCache().folder.empty()) return;  // Another thread has just turned the cache off.
    path_ = PlanCache().folder /
            Text(gpu.architecture, '-', gpu.compute_units, '-', kind, '-',
                 SearchName(settings.search), settings.deterministic ? "-deterministic" : "",
                 settings.check_solvers ? "" : "-unchecked",
                 limit == kNoLimit ? "" : Text("-limit", limit), '-', Crc32(subject) % kShardCount);
  }

  const GpuModel& gpu_;
  const std::string build_;
  std::filesystem::path path_;
};

// `tune` is for measuring again.
bool UsesPlanCache(const Settings& settings) {
  const std::lock_guard lock(PlanCache().mutex);
  return !PlanCache().folder.empty() && settings.search != Search::kTune;
}

bool IsDistrusted(const ConvWorkload& workload) {
  const std::lock_guard lock(PlanCache().mutex);
  return PlanCache().distrusted.count(workload) > 0;
}

}  // namespace

void UsePlanCache(const std::string& folder) {
  const std::lock_guard lock(PlanCache().mutex);
  PlanCache().folder = folder;
}

std::optional<Recipe> CachedRecipe(const GpuModel& gpu, const Settings& settings,
                                   const ConvWorkload& workload) {
  if (!UsesPlanCache(settings) || IsDistrusted(workload)) return std::nullopt;
  GpuPlans plans = Shard(gpu, settings, workload).Read();
  for (auto& [stored, recipe] : plans.recipes) {
    if (!WorkloadBytes()(stored, workload)) continue;
    recipe.search = settings.search;
    recipe.workspace_limit = settings.workspace_limit;
    recipe.checked = settings.check_solvers;
    recipe.from_cache = true;
    return std::move(recipe);
  }
  return std::nullopt;
}

void CacheRecipe(const GpuModel& gpu, const Settings& settings, const ConvWorkload& workload,
                 const Recipe& recipe) {
  if (!UsesPlanCache(settings)) return;
  const auto replaces = [&](const auto& old) { return WorkloadBytes()(old.first, workload); };
  Shard(gpu, settings, workload).Add(&GpuPlans::recipes, std::pair(workload, recipe), replaces);
}

void DistrustCachedRecipe(const ConvWorkload& workload) {
  const std::lock_guard lock(PlanCache().mutex);
  PlanCache().distrusted.insert(workload);
}

std::vector<Outcome> CachedOutcomes(const GpuModel& gpu, const Settings& settings,
                                    const std::string& key) {
  std::vector<Outcome> outcomes;
  if (!UsesPlanCache(settings) || !MayTime(settings)) return outcomes;
  GpuPlans plans = Shard(gpu, settings, key).Read();
  for (Outcome& outcome : plans.outcomes) {
    if (outcome.key != key) continue;
    // Left to itself, a contest may have spared MIOpen its search.
    outcome.search = settings.search_is_set ? settings.search : Search::kNone;
    outcome.checked = settings.check_solvers;
    outcomes.push_back(std::move(outcome));
  }
  return outcomes;
}

void CacheOutcome(const GpuModel& gpu, const Settings& settings, const Outcome& outcome) {
  // Another process may have the memory that a candidate lacked here.
  const auto lacked_memory = [](const Candidate& candidate) {
    return candidate.note.find("out of memory:") != std::string::npos;
  };
  const std::vector<Candidate>& candidates = outcome.candidates;
  if (!UsesPlanCache(settings) || !outcome.timed ||
      std::any_of(candidates.begin(), candidates.end(), lacked_memory)) {
    return;
  }
  const auto replaces = [&](const Outcome& old) {
    return old.key == outcome.key && old.sizes == outcome.sizes;
  };
  Shard(gpu, settings, outcome.key).Add(&GpuPlans::outcomes, outcome, replaces);
}

}  // namespace tvm_miopen
