#include "core/tuning/choosing.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "core/conv/recipe_book.h"
#include "core/plans/plan_cache.h"
#include "core/plans/plan_io.h"
#include "core/rocm/capture_gate.h"
#include "core/rocm/kernel_recorder.h"
#include "core/support/messages.h"
#include "core/tuning/contest.h"

namespace tvm_miopen {
namespace {

// Above this, tuning takes minutes, and so do Find's runs of the naive kernel on a small GPU.
constexpr double kLargeConvFlop = 1e10;

class Chooser {
 public:
  explicit Chooser(const LayerCall& call)
      : call_(call), sizes_(call.Sizes()), book_(RecipeBook::For(call.device())) {}

  // Null if a contest is needed.
  SharedChoice Known() const {
    SharedChoice choice = book_.contests().ChoiceFor(call_.layer.key, sizes_);
    if (choice && choice->Stands()) return choice;
    const SharedContest contest = book_.contests().Nearest(call_.layer.key, sizes_, settings_);
    if (!contest) return nullptr;
    const bool wants_its_own =
        settings_.search == Search::kTune || (IsWarmingUp() && MayTime(settings_));
    if (wants_its_own && contest->sizes != sizes_) return nullptr;
    const std::vector<Candidate> candidates = CandidatesOf(call_.layer, contest->candidates);
    for (size_t index = 0; index < candidates.size(); ++index) {
      if (candidates[index].name == contest->winner) return Settle(contest, candidates, index);
    }
    return nullptr;
  }

  SharedChoice ByContest() const {
    const std::lock_guard lock(book_.search_mutex());
    if (SharedChoice found_meanwhile = Known()) return found_meanwhile;
    NoteChoiceOfGpu(call_.device());
    AdoptCachedOutcomes();
    if (SharedChoice cached = Known()) return cached;
    const ConvEffort effort = EffortAt(/*has_contest=*/true);
    Outcome outcome{call_.layer.key, call_.layer.name, sizes_, CandidatesOf(call_.layer, {}), {}};
    const size_t winner = HoldContest(call_, settings_, effort, outcome.candidates);
    outcome.winner = outcome.candidates[winner].name;
    outcome.timed = MayTime(settings_);
    outcome.deterministic = settings_.deterministic;
    outcome.search = effort == ConvEffort::kAsSet ? settings_.search : Search::kNone;
    outcome.checked = settings_.check_solvers;
    CacheOutcome(book_.model(), settings_, outcome);
    const SharedContest contest = book_.contests().Add(std::move(outcome));
    return Settle(contest, contest->candidates, winner);
  }

  SharedChoice Without(const Choice& failed, const Error& error) const {
    std::vector<Candidate> candidates = CandidatesOf(call_.layer, failed.contest->candidates);
    SetLibraryAside(call_, error, candidates);
    const size_t next = FastestRight(call_, settings_, candidates);
    return Settle(failed.contest, candidates, next);
  }

 private:
  // What the process knows already stays, since it may come from a plan file.
  void AdoptCachedOutcomes() const {
    for (Outcome& outcome : CachedOutcomes(book_.model(), settings_, call_.layer.key)) {
      const SharedContest known = book_.contests().Nearest(outcome.key, outcome.sizes, settings_);
      if (!known || known->sizes != outcome.sizes) book_.contests().Add(std::move(outcome));
    }
  }

  ConvEffort EffortAt(bool has_contest) const {
    if (!MayTime(settings_))
      return settings_.deterministic ? ConvEffort::kLoadedOnly : ConvEffort::kUntimed;
    if (settings_.search_is_set || !call_.layer.conv) return ConvEffort::kAsSet;
    return has_contest && call_.Workload().flop() < kLargeConvFlop ? ConvEffort::kAsSet
                                                                   : ConvEffort::kUntimed;
  }

  SharedChoice Settle(const SharedContest& contest, const std::vector<Candidate>& candidates,
                      size_t candidate) const {
    const bool has_contest = contest->sizes == sizes_;
    const auto tilings_end = candidates.begin() + static_cast<std::ptrdiff_t>(call_.library());
    const bool has_no_tiling =
        std::all_of(candidates.begin(), tilings_end, std::mem_fn(&Candidate::ruled_out));
    const auto choice = std::make_shared<Choice>();
    choice->contest = contest;
    choice->candidate = candidate;
    choice->effort = has_no_tiling ? ConvEffort::kAsSet : EffortAt(has_contest);
    choice->sums_shape = call_.SumsShape();
    choice->is_provisional = !has_contest && MayTime(settings_);
    choice->generation = generation_;
    book_.contests().Settle(call_.layer.key, sizes_, choice, settings_.max_plans);
    return choice;
  }

  const LayerCall& call_;
  const LayerSizes sizes_;
  RecipeBook& book_;
  const uint64_t generation_ = PlanGeneration();  // Before the settings, so that a change shows.
  const Settings settings_ = CurrentSettings();
};

}  // namespace

SharedChoice Choose(const LayerCall& call) {
  const DeviceScope scope(call.device());
  if (SharedChoice known = Chooser(call).Known()) return known;
  RequireNotCapturing(call.stream);
  if (KernelRecorder::Current()) Fail("The layer ", call.layer.name, " needs a new contest.");
  const BetweenCaptures waits_and_searches;
  LoadPlansFromEnvironment();
  return Chooser(call).ByContest();
}

SharedChoice ChooseAnother(const LayerCall& call, const Choice& failed, const Error& error) {
  const BetweenCaptures waits_for_checks;
  return Chooser(call).Without(failed, error);
}

}  // namespace tvm_miopen
