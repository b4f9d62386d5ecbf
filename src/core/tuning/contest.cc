#include "core/tuning/contest.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <optional>
#include <string>

#include "core/context/context_pool.h"
#include "core/support/messages.h"
#include "core/support/tensors.h"
#include "core/tuning/layer_check.h"
#include "core/tuning/timing.h"

namespace tvm_miopen {
namespace {

// No tiling is this many times as fast as the most promising one.
constexpr float kHopelessRatio = 8;

std::atomic<uint64_t> contest_count{0};

// A wrong tiling could write outside its part of a result, where other layers have their data.
void SpareSharedResults(Trial& trial) {
  const std::vector<int64_t> sums_shape = trial.call().SumsShape();
  try {
    for (const LayerResult& result : trial.call().layer.results) {
      if (Shape::Of(*trial.call().tensors[result.argument]) == Shape::Of(sums_shape)) continue;
      trial.Replace(result.argument, 0);
    }
  } catch (const NoScratchMemory&) {  // NOLINT(bugprone-empty-catch): the real ones will do.
  }
}

// Negative if it cannot run.
float TimeLibrary(Trial& trial, const Timing& timing, ConvEffort effort,
                  std::vector<Candidate>& candidates) {
  const size_t library = trial.call().library();
  try {
    trial.Run(library, effort);  // It may search.
    candidates[library].time_ms = timing.Warm(library);
  } catch (const Error& error) {
    SetLibraryAside(trial.call(), error, candidates);
  }
  return candidates[library].time_ms;
}

void TimeCandidates(const LayerCall& call, ConvEffort effort, std::vector<Candidate>& candidates) {
  Trial trial(call);
  SpareSharedResults(trial);
  const Timing timing(call.stream, [&](size_t candidate) { trial.Run(candidate, effort); });
  const float library_ms =
      call.layer.is_attention ? -1 : TimeLibrary(trial, timing, effort, candidates);
  const float first_ms = candidates[0].time_ms = timing.Cold(0);
  const bool is_hopeless =
      library_ms >= 0 && first_ms > std::max(kSlowMs, kHopelessRatio * library_ms);
  for (size_t tiling = 1; tiling < call.library(); ++tiling) {
    if (is_hopeless) {
      candidates[tiling].note = "the first tiling was far behind";
    } else {
      candidates[tiling].time_ms = timing.Cold(tiling);
    }
  }
  timing.RefineCloseTimes(candidates);
}

std::optional<std::string> FaultIfRoom(const LayerCall& call, size_t candidate) {
  try {
    return FindLayerFault(call, candidate);
  } catch (const NoScratchMemory& error) {
    static std::atomic<bool> warned{false};
    if (!warned.exchange(true)) {
      Warn("the kernel for ", call.layer.name, " and maybe others could not be checked, since ",
           error.what());
    }
    return std::nullopt;
  }
}

}  // namespace

std::vector<Candidate> CandidatesOf(const LayerDescription& layer,
                                    const std::vector<Candidate>& known) {
  std::vector<Candidate> candidates;
  const auto add = [&](const std::string& name) {
    const auto found = std::find_if(known.begin(), known.end(),
                                    [&](const Candidate& other) { return other.name == name; });
    candidates.push_back(found == known.end() ? Candidate{name} : *found);
  };
  std::for_each(layer.tilings.begin(), layer.tilings.end(), add);
  if (!layer.is_attention) add(LibraryName(layer));
  return candidates;
}

size_t HoldContest(const LayerCall& call, const Settings& settings, ConvEffort effort,
                   std::vector<Candidate>& candidates) {
  if (!MayTime(settings)) return FastestRight(call, settings, candidates);
  const Context* before = WarmContext(call.device(), call.stream);
  const size_t workspace_bytes = before ? SizeOf(before->workspace()) : 0;
  TimeCandidates(call, effort, candidates);
  ++contest_count;
  ++ThreadTally().contests;
  const size_t winner = FastestRight(call, settings, candidates);
  Context* after = WarmContext(call.device(), call.stream);
  if (after && winner != call.library()) after->ShrinkWorkspace(workspace_bytes);
  return winner;
}

size_t FastestRight(const LayerCall& call, const Settings& settings,
                    std::vector<Candidate>& candidates) {
  std::vector<size_t> ranking(candidates.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  const auto rank = [&](size_t index) {
    return std::pair(!candidates[index].was_timed(), candidates[index].time_ms);
  };
  std::stable_sort(ranking.begin(), ranking.end(),
                   [&](size_t a, size_t b) { return rank(a) < rank(b); });
  std::string faults;
  for (const size_t index : ranking) {
    Candidate& candidate = candidates[index];
    if (!candidate.ruled_out) {
      const bool search_checks_it = index == call.library() && call.layer.conv;
      if (!settings.check_solvers || search_checks_it) return index;
      const std::optional<std::string> fault = FaultIfRoom(call, index);
      if (!fault) return index;
      Warn(index == call.library() ? "" : "the tiling ", candidate.name,
           " gives wrong results for ", call.layer.name, " (", *fault,
           "). The next candidate is taken, and may be slower. Please report this.");
      candidate.ruled_out = true;
      candidate.note = *fault;
    }
    faults += Text("\n  ", candidate.name, ": ", candidate.note);
  }
  Fail("No kernel gives right results for ", call.layer.name, " on rocm:", call.device(), ".",
       faults);
}

void SetLibraryAside(const LayerCall& call, const Error& error,
                     std::vector<Candidate>& candidates) {
  Candidate& library = candidates[call.library()];
  library = {library.name, -1, dynamic_cast<const NoFastSolver*>(&error) == nullptr, error.what()};
  static std::atomic<bool> warned{false};
  if (library.ruled_out && !warned.exchange(true)) {
    Warn(library.name, " cannot run ", call.layer.name,
         ", so this layer and maybe others use our own kernels. ", error.what());
  }
}

uint64_t ContestCount() { return contest_count; }

}  // namespace tvm_miopen
