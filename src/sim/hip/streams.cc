// HIP's functions for streams and events.
#include "capture.h"
#include "event.h"
#include "queue.h"

using namespace hipsim;

namespace {

// The capture that `event` was recorded into, while that goes on.
Capture* OngoingCapture(const ihipEvent_t& event) {
  if (event.capture_id == 0) return nullptr;
  auto& capture = event.marker.stream->capture;
  return capture && capture->id == event.capture_id ? &*capture : nullptr;
}

void RefuseToWatchEvent(const ihipEvent_t& event, const char* action) {
  if (Capture* capture = OngoingCapture(event)) Spoil(*capture, action, hipErrorCapturedEvent);
  RefuseUnlessModeAllows(action);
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
    RefuseToWatch(FindStream(stream), "hipStreamQuery");
    if (!Poll(FindStream(stream).End())) throw Failure{hipErrorNotReady};
  });
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  return Call([&] { *device = FindStream(stream).device; });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  return Call([&] {
    Capture* capture = OngoingCapture(*event);
    if (capture && event->marker.stream.get() != &FindStream(stream)) {
      capture->invalidated = true;
      throw Failure{hipErrorNotSupported, "captures across streams are not simulated"};
    }
    Enqueue(FindStream(stream), {nullptr, 0, {event->marker}});
  });
}

hipError_t hipDeviceSynchronize() {
  return Call([] {
    RefuseDuringAnyCapture("hipDeviceSynchronize", hipErrorStreamCaptureUnsupported);
    WaitForDevice(CurrentDevice());
  });
}

hipError_t hipEventCreate(hipEvent_t* event) {
  return Call([&] {
    *event = new ihipEvent_t;
    ++TheMachine().counters.events_in_use;
  });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  return hipEventCreate(event);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return Call([&] {
    if (!event) throw Failure{hipErrorInvalidHandle};
    delete event;
    --TheMachine().counters.events_in_use;
  });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return Call([&] { event->Record(FindStream(stream)); });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return Call([&] {
    RefuseToWatchEvent(*event, "hipEventSynchronize");
    Wait(event->marker);
  });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return Call([&] {
    RefuseToWatchEvent(*event, "hipEventQuery");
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
