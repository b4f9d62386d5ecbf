#include "session.h"

#include <algorithm>
#include <utility>

#include "core/rocm/capture_gate.h"
#include "core/support/messages.h"
#include "runtime/common/hip.h"

namespace tvm_miopen::session {
namespace {

// Further requests wait. Each worker has memory of its own, and a GPU has few hardware queues.
constexpr size_t kMaxWorkers = 16;
// Another thread of the program can spoil a capture by chance.
constexpr int kMaxFailedCaptures = 3;
// Replay is wrong for some of MIOpen's kernels before ROCm 7.0.2. Builds of 7.0.0 and of 7.0.2 both
// report HIP 7.0.51831, so 7.1 is the first version that shows the fix.
constexpr int kFirstHipWithGraphs = 70100000;

bool HasOurRuntime() {
  const auto ours = ffi::Function::GetGlobal("tvm_miopen_fix.rocm.device_api");
  return ours && ours->same_as(ffi::Function::GetGlobalRequired("device_api.rocm"));
}

std::string WhyNoGraphs(const Program& program, size_t max_graphs) {
  if (max_graphs == 0) return "graphs are turned off";
  int version = 0;
  TVM_MIOPEN_CALL_RUNTIME(hipRuntimeGetVersion, &version);
  if (version < kFirstHipWithGraphs) {
    return Text("HIP ", version / 10000000, ".", version / 100000 % 100,
                " may replay some kernels wrongly, and graphs need 7.1");
  }
  if (!program.host_function().empty()) {
    return Text("the model computes on the host, in ", program.host_function());
  }
  // Its kernels take scratch memory from a pool that a graph could not keep.
  return HasOurRuntime() ? "" : "this TVM has a ROCm runtime of its own";
}

size_t ValidMaxGraphs(int64_t count) {
  if (count < 0) Refuse("max_graphs must be 0 or more, not ", count, ".");
  return count;
}

}  // namespace

class Session::Lease {
 public:
  Lease(Session& session, bool alone)
      : session_(session), alone_(alone), slot_(session.Take(alone)) {}
  ~Lease() { session_.GiveBack(slot_, alone_); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  std::unique_ptr<Worker>& worker() const { return slot_->worker; }

 private:
  Session& session_;
  const bool alone_;
  const Slots::iterator slot_;
};

Session::Session(ffi::Module library, int device, int64_t max_graphs)
    : device_{kDLROCM, device},
      max_graphs_(ValidMaxGraphs(max_graphs)),
      has_our_runtime_(HasOurRuntime()) {
  const CallScope call;
  const DeviceScope scope(device);
  const BetweenCaptures copies_on_null_stream;
  program_ = std::make_unique<Program>(std::move(library), device_);
  why_no_graphs_ = WhyNoGraphs(*program_, max_graphs_);
}

Session::~Session() {
  rocm::ReleaseQuietly([&] { Close(); });
  for (Slot& slot : slots_) std::ignore = slot.worker.release();  // Only after a fork or in exit.
}

Tensors Session::Run(const Request& request) {
  const CallScope call;
  const DeviceScope scope(device_.device_id);
  bool alone = false;
  while (true) {
    const Lease lease(*this, alone);
    std::unique_ptr<Worker>& worker = lease.worker();
    try {
      // TVM's own runtime copies on the null stream, which only a blocking stream takes turns with.
      const auto kind =
          has_our_runtime_ ? hip::StreamKind::kNonBlocking : hip::StreamKind::kBlocking;
      if (!worker) worker = std::make_unique<Worker>(*program_, kind, max_graphs_);
      Reply reply = worker->Run(request, MayReplay());
      Note(reply);
      return std::move(reply.outputs);
    } catch (const ReplayFailure& failure) {
      Note(failure);
      const BetweenCaptures waits_for_device;
      worker.reset();
    } catch (const std::exception&) {
      if (alone || !worker || !worker->ran_out_of_memory()) throw;
      alone = true;
    }
  }
}

void Session::Close() {
  const CallScope call;
  const DeviceScope scope(device_.device_id);
  std::unique_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return IsIdle(); });
  const BetweenCaptures waits_for_device;
  slots_.clear();
  program_.reset();
}

Status Session::status() const {
  const std::lock_guard lock(mutex_);
  Status status{why_no_graphs_, 0, replays_, static_cast<int64_t>(slots_.size()), 0};
  if (status.reason.empty() && !last_run_replayed_)
    status.reason = "these shapes have no graph yet";
  size_t bytes = program_ ? program_->weight_bytes() : 0;
  for (const Slot& slot : slots_) {
    status.graphs += static_cast<int64_t>(slot.graphs);
    bytes += slot.bytes;
  }
  status.device_bytes = static_cast<int64_t>(bytes);
  return status;
}

// To be `alone` is to wait for the other requests to end, and to free the memory of all workers.
Session::Slots::iterator Session::Take(bool alone) {
  std::unique_lock lock(mutex_);
  const auto first_free = [&] {
    return std::find_if(slots_.begin(), slots_.end(), [](const Slot& slot) { return !slot.taken; });
  };
  changed_.wait(lock, [&] {
    return closed_ || (!reserved_ && (first_free() != slots_.end() || slots_.size() < kMaxWorkers));
  });
  if (alone && !closed_) {
    reserved_ = true;
    changed_.wait(lock, [&] { return IsIdle(); });
    for (Slot& slot : slots_) {
      if (slot.worker) slot.worker->ReleaseMemory();
      slot.graphs = slot.bytes = 0;
    }
  }
  if (closed_) Refuse("The session is closed.");
  const auto slot = first_free() != slots_.end() ? first_free() : slots_.emplace(slots_.end());
  slot->taken = true;
  return slot;
}

void Session::GiveBack(Slots::iterator slot, bool alone) {
  const std::lock_guard lock(mutex_);
  slot->taken = false;
  slot->graphs = slot->worker ? slot->worker->graph_count() : 0;
  slot->bytes = slot->worker ? slot->worker->bytes() : 0;
  slots_.splice(slots_.begin(), slots_, slot);
  if (alone) reserved_ = false;
  changed_.notify_all();
}

bool Session::IsIdle() const {
  return std::none_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return slot.taken; });
}

bool Session::MayReplay() const {
  const std::lock_guard lock(mutex_);
  return why_no_graphs_.empty();
}

void Session::Note(const Reply& reply) {
  const std::lock_guard lock(mutex_);
  last_run_replayed_ = reply.replayed;
  if (reply.replayed) ++replays_;
}

void Session::Note(const ReplayFailure& failure) {
  const std::lock_guard lock(mutex_);
  const bool in_capture = failure.kind == ReplayFailure::Kind::kCapture;
  if (!why_no_graphs_.empty() || (in_capture && ++failed_captures_ < kMaxFailedCaptures)) return;
  why_no_graphs_ = in_capture ? Text("capture failed: ", failure.what()) : failure.what();
  if (failure.kind == ReplayFailure::Kind::kUnrepeatable) return;
  Warn("this session goes on without HIP graphs, because ", why_no_graphs_);
}

}  // namespace tvm_miopen::session
