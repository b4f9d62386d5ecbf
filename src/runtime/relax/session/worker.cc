#include "worker.h"

#include <tvm/ffi/extra/c_env_api.h>

#include <algorithm>

#include "core/faults/flags.h"
#include "core/rocm/capture_gate.h"
#include "core/support/messages.h"
#include "core/tuning/layer.h"
#include "runtime/common/hip.h"

namespace tvm_miopen::session {
namespace {

// Any other input is copied to the arena, where a graph finds it whatever its address.
bool IsReadInPlace(const Request& request, size_t input) {
  constexpr uintptr_t kAlignment = 64;  // What TVM's kernels count on.
  const ffi::Tensor& tensor = request.inputs[input];
  return input < request.is_weight.size() && request.is_weight[input] && BytesOf(tensor) > 0 &&
         reinterpret_cast<uintptr_t>(AddressOf(tensor)) % kAlignment == 0;
}

GraphCache::Key KeyOf(const Request& request) {
  GraphCache::Key key;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const ffi::Tensor& input = request.inputs[i];
    const auto address = reinterpret_cast<int64_t>(AddressOf(input));
    key.insert(key.end(), {IsReadInPlace(request, i) ? address : 0, input.dtype().code,
                           input.dtype().bits, input.ndim()});
    key.insert(key.end(), input.shape().begin(), input.shape().end());
  }
  return key;
}

}  // namespace

// Makes the worker's stream the thread's current one.
class Worker::Use {
 public:
  explicit Use(Worker& worker) : worker_(worker) {
    worker.stream_.Enter();
    TVMFFIEnvSetStream(kDLROCM, worker.device_.device_id, worker.stream_.get(), &callers_stream_);
  }
  ~Use() {
    TVMFFIEnvSetStream(kDLROCM, worker_.device_.device_id, callers_stream_, nullptr);
    worker_.stream_.Leave();
  }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;

  void* callers_stream() const { return callers_stream_; }

 private:
  Worker& worker_;
  void* callers_stream_ = nullptr;
};

Worker::Worker(const Program& program, hip::StreamKind stream_kind, size_t max_graphs)
    : device_(program.device()),
      program_(program),
      stream_(stream_kind),
      arena_(device_.device_id),
      machine_(program),
      graphs_(max_graphs) {}

Worker::~Worker() {
  try {
    RaiseEarlierFault(/*may_wait=*/true);
  } catch (const Error& error) {
    Warn(error.what());  // No later request is left to raise it.
  }
}

Reply Worker::Run(const Request& request, Replays replays) {
  const Use use(*this);
  if (request.queue_on && IsCapturing(*request.queue_on)) {
    Refuse("A request cannot be captured in a HIP graph of the caller's, because the session's ",
           "memory may move. Call the model outside the capture.");
  }
  RaiseEarlierFault(/*may_wait=*/!request.queue_on);
  if (!request.destinations.empty() ||
      std::any_of(request.inputs.begin(), request.inputs.end(), OnGpu)) {
    rocm::OrderStreams(request.queue_on.value_or(use.callers_stream()), stream_.get());
  }
  try {
    return Serve(request, replays);
  } catch (...) {
    rocm::Runtime().hipStreamSynchronize(stream_.get());  // The caller may free the inputs next.
    hip::Api().hipGetLastError();
    RaiseFault(device_.device_id, stream_.get());  // Or the next request would get it.
    throw;
  }
}

void Worker::ReleaseMemory() {
  DropGraphs();
  arena_.Release();
}

Reply Worker::Serve(const Request& request, Replays replays) {
  DropOutdatedGraphs();
  const GraphCache::Key key = KeyOf(request);
  const Graph* graph = replays == Replays::kNone ? nullptr : graphs_.Find(key);
  // A replay would hold none of the contests that a warm-up asks for.
  if (graph && program_.has_contests() && IsWarmingUp()) return RunOrdinarily(request, key);
  if (!graph && replays != Replays::kNone && graphs_.DeservesGraph(key) &&
      (!graphs_.CalledLibraries(key) || (replays == Replays::kAll && CapturePermit().granted()))) {
    graph = RecordAndCheck(request, key);
  }
  if (graph) return {Replay(*graph, request), true};
  return RunOrdinarily(request, key);
}

Reply Worker::RunOrdinarily(const Request& request, const GraphCache::Key& key) {
  const BetweenCaptures first_run_may_search(!graphs_.HasRun(key));
  size_t input_bytes = 0;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (!IsReadInPlace(request, i)) input_bytes += BytesOf(request.inputs[i]);
  }
  if (input_bytes > largest_input_bytes_) ReleaseMemory();  // It would lie beside its successor.

  const LayerTally before = ThreadTally();
  Tensors outputs;
  {
    const Arena::Run run(arena_);
    const Tensors places = Place(request);
    CopyIn(request.inputs, places);
    outputs = Deliver(machine_.Run(places), request);
  }
  largest_input_bytes_ = std::max(largest_input_bytes_, input_bytes);
  arena_.GrowToFitLastRun();
  DropOutdatedGraphs();
  if (ThreadTally().contests != before.contests && graphs_.Find(key)) DropGraphs();
  const bool called_libraries =
      program_.calls_libraries() || ThreadTally().library_calls != before.library_calls;
  graphs_.CountRun(key, called_libraries);
  return {std::move(outputs), false, called_libraries};
}

// Null if this is not the moment for it.
const Graph* Worker::RecordAndCheck(const Request& request, const GraphCache::Key& key) {
  RaiseEarlierFault(/*may_wait=*/true);
  const Request trial{request.inputs, kHost, {}, request.is_weight};
  const auto epoch_before = epoch_of_graphs_;
  const bool needs_capture = graphs_.CalledLibraries(key);
  const Tensors expected = RunOrdinarily(trial, key).outputs;
  if (epoch_of_graphs_ != epoch_before || graphs_.CalledLibraries(key) != needs_capture ||
      !arena_.fits_last_run())
    return nullptr;

  std::optional<Graph> graph;
  Tensors replayed;
  try {
    graph = Record(trial, needs_capture);
    if (!graph) return nullptr;
    // Otherwise a graph that does nothing would pass, with what the ordinary run has left.
    TVM_MIOPEN_CALL_HIP(hipMemsetAsync, arena_.data(), 0xFF, arena_.capacity(), stream_.get());
    replayed = Replay(*graph, trial);
  } catch (const std::exception& error) {
    throw ReplayFailure(ReplayFailure::Kind::kCapture, error.what());
  }
  if (AllAgree(expected, replayed)) return &graphs_.Add(key, std::move(*graph));
  if (AllAgree(expected, RunOrdinarily(trial, key).outputs)) {
    throw ReplayFailure(ReplayFailure::Kind::kMismatch, "a replay differed from an ordinary run");
  }
  throw ReplayFailure(ReplayFailure::Kind::kUnrepeatable,
                      "the model's results differ from run to run, so no replay can be checked");
}

// Empty if another thread is at work that a capture would fail.
std::optional<Graph> Worker::Record(const Request& request, bool needs_capture) {
  const auto queue = [&] {
    const Arena::Run run(arena_);
    Ends ends{Place(request), {}};
    for (const ffi::Tensor& result : machine_.Run(ends.inputs)) {
      if (!OnGpu(result)) Fail("An output is computed on the host.");
      ends.outputs.push_back(Borrow(AddressOf(result), result.shape(), result.dtype(), device_));
    }
    return ends;
  };
  if (!needs_capture) return Graph::OfOwnKernels(queue);
  const CapturePermit permit;
  if (!permit.granted()) return std::nullopt;
  Graph graph = Graph::Capture(stream_.get(), queue);
  stream_.Unpin();
  return graph;
}

Tensors Worker::Replay(const Graph& graph, const Request& request) {
  CopyIn(request.inputs, graph.ends().inputs);
  graph.Launch(stream_.get());
  return Deliver(graph.ends().outputs, request);
}

Tensors Worker::Place(const Request& request) {
  Tensors places;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const ffi::Tensor& input = request.inputs[i];
    void* data = IsReadInPlace(request, i) ? AddressOf(input) : arena_.Allocate(BytesOf(input));
    places.push_back(Borrow(data, input.shape(), input.dtype(), device_));
  }
  return places;
}

void Worker::CopyIn(const Tensors& inputs, const Tensors& places) {
  uploads_.Queue(inputs, places, stream_.get());
}

Tensors Worker::Deliver(const Tensors& results, const Request& request) {
  Tensors outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto given = i < request.destinations.size() ? request.destinations[i] : std::nullopt;
    if (given && Describe(given->tensor) != Describe(results[i])) {
      Refuse("The tensor given for output '", given->name, "' is ", Describe(given->tensor),
             ", but the model gives ", Describe(results[i]), ".");
    }
    outputs.push_back(given ? given->tensor : EmptyLike(results[i], request.output_device));
  }
  if (request.queue_on) {
    for (size_t i = 0; i < results.size(); ++i) QueueCopy(results[i], outputs[i], stream_.get());
    rocm::OrderStreams(stream_.get(), *request.queue_on);
    has_queued_ = true;
    return outputs;
  }
  downloads_.Queue(results, outputs, stream_.get());
  TVM_MIOPEN_CALL_RUNTIME(hipStreamSynchronize, stream_.get());
  downloads_.Finish();
  RaiseFault(device_.device_id, stream_.get());
  return outputs;
}

void Worker::RaiseEarlierFault(bool may_wait) {
  if (!has_queued_) return;
  if (may_wait) {
    has_queued_ = false;
    TVM_MIOPEN_CALL_RUNTIME(hipStreamSynchronize, stream_.get());
  }
  try {
    (may_wait ? RaiseFault : RaiseFaultSoFar)(device_.device_id, stream_.get());
  } catch (const Error& error) {
    throw Error(error.kind(), Text("An earlier call has given wrong results. ", error.what()));
  }
}

// A graph must not be destroyed while it runs.
void Worker::DropGraphs() {
  if (has_queued_ && graphs_.size() > 0) {
    TVM_MIOPEN_CALL_RUNTIME(hipStreamSynchronize, stream_.get());
  }
  graphs_.Clear();
}

// Graphs hold addresses in the arena and in MIOpen's workspace, and the kernels of its handle.
void Worker::DropOutdatedGraphs() {
  const std::pair epoch{stream_.epoch(), arena_.epoch()};
  if (std::exchange(epoch_of_graphs_, epoch) != epoch) DropGraphs();
}

}  // namespace tvm_miopen::session
