#include "core/faults/flags.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/rocm/capture_gate.h"
#include "core/rocm/device.h"
#include "core/rocm/stream_api.h"

namespace tvm_miopen {
namespace {

// Hands out places in pinned memory. A page is freed with the last of its places.
class FlagPages {
 public:
  using Place = std::shared_ptr<int64_t>;

  Place Take() {
    if (places_taken_ == kPlacesInPage) {
      void* page = nullptr;
      const hip::BesideCaptures beside_captures;
      hip::Check("hipHostMalloc", hip::StreamApi().hipHostMalloc(
                                      &page, sizeof(int64_t) * kPageWords, kVisibleToAllGpus));
      page_.reset(static_cast<int64_t*>(page), Free);
      places_taken_ = 0;
    }
    int64_t* words = page_.get() + places_taken_++ * kPlaceWords;
    std::fill_n(words, FlagWords().size(), 0);
    return {page_, words};
  }

 private:
  static constexpr size_t kPlaceWords = 8;  // TVM's kernels count on an alignment of 64 bytes.
  static constexpr size_t kPlacesInPage = 64;
  static constexpr size_t kPageWords = kPlacesInPage * kPlaceWords;
  // hipHostMallocPortable, hipHostMallocMapped and hipHostMallocCoherent.
  static constexpr unsigned kVisibleToAllGpus = 0x40000003;

  static void Free(void* page) {
    const hip::BesideCaptures beside_captures;
    hip::StreamApi().hipHostFree(page);
  }

  Place page_;
  size_t places_taken_ = kPlacesInPage;
};

struct FaultFlag {
  FaultCheck check;
  FlagPages::Place place;
  uint64_t last_request = 0;
  bool used_by_graph = false;
  // A model with sizes that depend on data waits in the middle of a run, which lowers the flag.
  bool passed_nan_earlier = false;
  FlagWords seen{};  // At the last look. Kernels of other threads may write at any time.

  FlagWords Read() const {
    const volatile int64_t* words = place.get();
    return {words[0], words[1]};
  }
  bool IsRaised() const { return Read() != FlagWords{}; }
};

// The threads that have queued checks on a stream since their last wait. A flag does not tell whose
// run has raised it, so each of them gets the fault, whichever thread finds it.
class RunningThreads {
 public:
  void AddCaller() {
    if (!faults_.try_emplace(Caller()).second) return;
    for (auto entry = faults_.begin(); entry != faults_.end();) {
      entry = entry->first.expired() ? faults_.erase(entry) : std::next(entry);
    }
  }

  // After the caller's wait. Returns its fault: `found`, or one that another thread has found.
  std::optional<Error> Share(const std::optional<Error>& found) {
    for (auto& [thread, fault] : faults_) {
      if (!fault) fault = found;
    }
    const auto own = faults_.extract(Caller());
    return own.empty() ? found : own.mapped();
  }

 private:
  // It expires with its thread. A thread's id would pass on to a later one.
  using Thread = std::weak_ptr<char>;

  static Thread Caller() {
    thread_local const auto token = std::make_shared<char>();
    return token;
  }

  std::map<Thread, std::optional<Error>, std::owner_less<>> faults_;
};

// The flags of one stream, by the texts of their checks.
class StreamFlags {
 public:
  FaultFlag& Request(FaultKind kind, std::string_view text) {
    auto found = flags_.find(text);
    if (found == flags_.end()) {
      found = flags_.emplace(text, FaultFlag{{kind, text}, pages_.Take()}).first;
    }
    found->second.last_request = ++requests_;
    found->second.passed_nan_earlier = false;
    return found->second;
  }

  // Reads the flags, and returns the fault that comes first in the run. Later ones may only follow
  // from it.
  std::optional<Error> FirstFault() {
    for (auto& [text, flag] : flags_) flag.seen = flag.Read();
    std::optional<Error> first;
    uint64_t first_request = UINT64_MAX;
    for (const auto& [text, flag] : flags_) {
      if (flag.seen == FlagWords{} || flag.last_request > first_request) continue;
      if (auto fault = flag.check.Fault(flag.seen, SourcesPassedNan(flag))) {
        first = std::move(fault);
        first_request = flag.last_request;
      }
    }
    return first;
  }

  // Lowers what FirstFault has seen. It moves the places that are no longer needed to `unused`.
  void Lower(std::vector<FlagPages::Place>& unused) {
    for (auto entry = flags_.begin(); entry != flags_.end();) {
      FaultFlag& flag = entry->second;
      flag.passed_nan_earlier |= flag.check.PassedNan(flag.seen);
      for (size_t word = 0; word < flag.seen.size(); ++word) {
        if (flag.seen[word] != 0) flag.place.get()[word] = 0;
      }
      const bool is_stale = flag.last_request + kRequestsToKeep < requests_at_wait_;
      if (is_stale && !flag.used_by_graph) {
        unused.push_back(std::move(flag.place));
        entry = flags_.erase(entry);
      } else {
        ++entry;
      }
    }
    requests_at_wait_ = requests_;
  }

  bool is_watched = false;  // Whether the program looks at the flags when it waits.
  RunningThreads threads;   // Only of the null stream, which all threads share.

 private:
  // TVM does not say when a model is unloaded, and the null stream is never destroyed.
  static constexpr uint64_t kRequestsToKeep = 16384;

  bool SourcesPassedNan(const FaultFlag& flag) const {
    const std::vector<std::string>& sources = flag.check.sources();
    // A graph asks for no flags, and has no wait in its middle.
    const bool is_replayed = flag.last_request <= requests_at_wait_;
    return std::any_of(flags_.begin(), flags_.end(), [&](const auto& entry) {
      const FaultFlag& other = entry.second;
      return (other.check.PassedNan(other.seen) || (other.passed_nan_earlier && !is_replayed)) &&
             std::find(sources.begin(), sources.end(), other.check.name()) != sources.end();
    });
  }

  std::map<std::string, FaultFlag, std::less<>> flags_;
  FlagPages pages_;
  uint64_t requests_ = 0;
  uint64_t requests_at_wait_ = 0;
};

// Freeing a page waits for the GPU, so it must not happen under the lock.
struct AllFlags {
  static AllFlags& Global() {
    static auto* const all = new AllFlags();  // Threads may outlive static destructors.
    return *all;
  }

  StreamFlags* Find(int device, void* stream) {
    const auto found = by_stream_and_device.find({stream, device});
    return found == by_stream_and_device.end() ? nullptr : &found->second;
  }

  std::mutex mutex;
  std::map<std::pair<void*, int>, StreamFlags> by_stream_and_device;
};

void WaitForKernels(int device, void* stream) {
  const DeviceScope scope(device);
  const BetweenCaptures on_null_stream(stream == nullptr);
  hip::Check("hipStreamSynchronize", hip::StreamApi().hipStreamSynchronize(stream));
}

void LookAtFlags(int device, void* stream, bool as_program) {
  AllFlags& all = AllFlags::Global();
  std::vector<FlagPages::Place> unused;
  const std::scoped_lock lock(all.mutex);
  StreamFlags* const flags = all.Find(device, stream);
  if (flags == nullptr) return;
  flags->is_watched |= as_program;
  const std::optional<Error> fault = flags->threads.Share(flags->FirstFault());
  flags->Lower(unused);
  if (fault) throw Error(*fault);
}

}  // namespace

int64_t* FlagFor(FaultKind kind, std::string_view text, int device, void* stream) {
  const bool is_captured = IsCapturing(stream);
  AllFlags& all = AllFlags::Global();
  std::unique_lock lock(all.mutex);
  StreamFlags& flags = all.by_stream_and_device[{stream, device}];
  FaultFlag& flag = flags.Request(kind, text);
  if (stream == nullptr) flags.threads.AddCaller();
  flag.used_by_graph |= is_captured;
  int64_t* const words = flag.place.get();
  // The program may have waited in a way that we cannot see, such as through another library.
  if (!is_captured && flag.IsRaised() && flags.FirstFault()) {
    lock.unlock();
    WaitForKernels(device, stream);
    LookAtFlags(device, stream, /*as_program=*/false);
  }
  return words;
}

void RaiseFault(int device, void* stream) { LookAtFlags(device, stream, /*as_program=*/true); }

void WaitAndRaiseFault(int device, void* stream) {
  AllFlags& all = AllFlags::Global();
  if (const std::scoped_lock lock(all.mutex); all.Find(device, stream) == nullptr) return;
  WaitForKernels(device, stream);
  RaiseFault(device, stream);
}

void RaiseFaultSoFar(int device, void* stream) {
  AllFlags& all = AllFlags::Global();
  {
    const std::scoped_lock lock(all.mutex);
    StreamFlags* const flags = all.Find(device, stream);
    if (flags == nullptr || !flags->FirstFault()) return;
  }
  WaitForKernels(device, stream);
  RaiseFault(device, stream);
}

void RaiseFaultUnlessWatched(int device, void* stream) {
  AllFlags& all = AllFlags::Global();
  {
    const std::scoped_lock lock(all.mutex);
    const StreamFlags* const flags = all.Find(device, stream);
    if (flags == nullptr || flags->is_watched) return;
  }
  if (IsCapturing(stream)) return;
  WaitForKernels(device, stream);
  LookAtFlags(device, stream, /*as_program=*/false);
}

void FreeFlagsOf(void* stream) {
  if (stream == nullptr) return;
  AllFlags& all = AllFlags::Global();
  decltype(all.by_stream_and_device)::node_type unused;
  const std::scoped_lock lock(all.mutex);
  const auto found = all.by_stream_and_device.lower_bound({stream, 0});
  if (found != all.by_stream_and_device.end() && found->first.first == stream) {
    unused = all.by_stream_and_device.extract(found);
  }
}

}  // namespace tvm_miopen
