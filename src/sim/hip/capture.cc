// Stream capture and graphs.
#include "capture.h"

#include <utility>

struct ihipGraph : std::vector<hipsim::Operation> {};
struct hipGraphExec : std::vector<hipsim::Operation> {};

namespace hipsim {
namespace {

thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;
uint64_t captures_begun = 0;

template <class Predicate>
void SpoilCaptures(const char* action, hipError_t code, Predicate is_concerned) {
  Capture* spoiled = nullptr;
  for (const auto& stream : AllStreams()) {
    if (!stream->capture || !is_concerned(*stream->capture)) continue;
    spoiled = &*stream->capture;
    spoiled->invalidated = true;
  }
  if (spoiled) Spoil(*spoiled, action, code);
}

bool BindsThisThread(const Capture& capture) {
  return capture.mode != hipStreamCaptureModeRelaxed &&
         capture.thread == std::this_thread::get_id();
}

}  // namespace

void Spoil(Capture& capture, const char* action, hipError_t code) {
  capture.invalidated = true;
  throw Failure{code, std::string(action) + " is not allowed during graph capture"};
}

void RefuseUnlessModeAllows(const char* action) {
  if (thread_mode == hipStreamCaptureModeRelaxed) return;
  SpoilCaptures(action, hipErrorStreamCaptureUnsupported, [](const Capture& capture) {
    return BindsThisThread(capture) || (thread_mode == hipStreamCaptureModeGlobal &&
                                        capture.mode == hipStreamCaptureModeGlobal);
  });
}

void RefuseDuringAnyCapture(const char* action, hipError_t code) {
  SpoilCaptures(action, code, [](const Capture& /*capture*/) { return true; });
}

void RefuseToWatch(Stream& stream, const char* action) {
  if (stream.capture) Spoil(*stream.capture, action);
  RefuseUnlessModeAllows(action);
}

// A node's handle is its place in the graph, counted from 1.
hipGraphNode_t AppendNode(hipGraph_t graph, const hipGraphNode_t* dependencies, size_t count,
                          Operation operation) {
  const auto last = [&] { return reinterpret_cast<hipGraphNode_t>(graph->size()); };
  if (!graph->empty() && (count != 1 || *dependencies != last())) {
    throw Failure{hipErrorNotSupported, "a node that does not follow the last is not simulated"};
  }
  graph->push_back(std::move(operation));
  return last();
}

}  // namespace hipsim

using namespace hipsim;

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return Call([&] {
    if (!stream) throw Failure{hipErrorStreamCaptureUnsupported, "the null stream has no capture"};
    auto& capture = FindStream(stream).capture;
    if (capture) throw Failure{hipErrorIllegalState, "the stream is capturing already"};
    capture = Capture{++captures_begun, mode, std::this_thread::get_id(), HasFault("capture")};
  });
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id) {
  return Call([&] {
    const auto& capture = FindStream(stream).capture;
    *status = hipStreamCaptureStatusNone;
    if (!capture) return;
    *status =
        capture->invalidated ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
    if (id && !capture->invalidated) *id = capture->id;
  });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamGetCaptureInfo(stream, status, nullptr);
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return Call([&] {
    *graph = nullptr;
    auto& ongoing = FindStream(stream).capture;
    if (!ongoing) throw Failure{hipErrorIllegalState, "the stream is not capturing"};
    if (ongoing->mode != hipStreamCaptureModeRelaxed && !BindsThisThread(*ongoing)) {
      throw Failure{hipErrorStreamCaptureWrongThread, "another thread began this capture"};
    }
    Capture capture = std::move(*ongoing);
    ongoing.reset();
    if (capture.invalidated) throw Failure{hipErrorStreamCaptureInvalidated};
    *graph = new ihipGraph{std::move(capture.operations)};
  });
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned /*flags*/) {
  return Call([&] { *graph = new ihipGraph; });
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  return Call([&] {
    *executable = new hipGraphExec{*graph};
    ++TheMachine().counters.graphs_in_use;
  });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               hipGraphNode_t* /*error_node*/, char* /*log*/, size_t /*log_size*/) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return Call([&] {
    ++TheMachine().counters.graph_launches;
    for (const Operation& operation : *executable) {
      if (operation.check_before_replay) operation.check_before_replay();
    }
    for (const Operation& operation : *executable) {
      if (operation.computes && HasFault("replay")) continue;
      Enqueue(FindStream(stream), operation);
    }
  });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  return Call([&] {
    if (!executable) throw Failure{hipErrorInvalidValue};
    delete executable;
    --TheMachine().counters.graphs_in_use;
  });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return Call([&] { delete graph; });
}
