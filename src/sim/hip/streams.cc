// HIP's functions for streams, events and graphs.
#include <utility>

#include "event.h"
#include "queue.h"

using namespace hipsim;

struct ihipGraph : std::vector<Operation> {};
struct hipGraphExec : std::vector<Operation> {};

namespace {

template <class T>
hipError_t Delete(T* object) {
  return Call([&] { delete object; });
}

}  // namespace

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return Call([&] { *stream = CreateStream((flags & hipStreamNonBlocking) == 0); });
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t stream) {
  return Call([&] { DestroyStream(stream); });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return Call([&] { WaitForStream(FindStream(stream)); });
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return Call([&] {
    if (!Poll(FindStream(stream).End())) throw Failure{hipErrorNotReady};
  });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  return Call([&] { Enqueue(FindStream(stream), {nullptr, 0, {event->marker}}); });
}

hipError_t hipDeviceSynchronize() {
  return Call([] {
    RefuseDuringCapture("hipDeviceSynchronize");
    WaitForDevice(CurrentDevice());
  });
}

hipError_t hipEventCreate(hipEvent_t* event) {
  *event = new ihipEvent_t;
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  return hipEventCreate(event);
}

hipError_t hipEventDestroy(hipEvent_t event) { return Delete(event); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return Call([&] { event->Record(FindStream(stream)); });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return Call([&] {
    RefuseDuringCapture("hipEventSynchronize");
    Wait(event->marker);
  });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return Call([&] {
    if (!Poll(event->marker)) throw Failure{hipErrorNotReady};
  });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  return Call([&] {
    if (!start->marker.stream || !stop->marker.stream) throw Failure{hipErrorInvalidHandle};
    if (!start->marker.reached() || !stop->marker.reached()) throw Failure{hipErrorNotReady};
    *milliseconds = static_cast<float>(stop->nanoseconds - start->nanoseconds) / 1e6F;
  });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return Call([&] {
    if (!stream) throw Failure{hipErrorStreamCaptureUnsupported, "the null stream has no capture"};
    auto& capture = FindStream(stream).capture;
    if (capture) throw Failure{hipErrorIllegalState, "the stream is capturing already"};
    capture = Capture{mode, std::this_thread::get_id()};
  });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return Call([&] {
    const auto& capture = FindStream(stream).capture;
    *status = hipStreamCaptureStatusNone;
    if (!capture) return;
    *status =
        capture->invalidated ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
  });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return Call([&] {
    *graph = nullptr;
    auto capture = std::exchange(FindStream(stream).capture, std::nullopt);
    if (!capture) throw Failure{hipErrorIllegalState, "the stream is not capturing"};
    if (capture->invalidated) throw Failure{hipErrorStreamCaptureInvalidated};
    *graph = new ihipGraph{std::move(capture->operations)};
  });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               hipGraphNode_t* /*error_node*/, char* /*log*/, size_t /*log_size*/) {
  return Call([&] { *executable = new hipGraphExec{*graph}; });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return Call([&] {
    for (const Operation& operation : *executable) Enqueue(FindStream(stream), operation);
  });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) { return Delete(executable); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return Delete(graph); }
