#include "queue.h"

#include <algorithm>
#include <utility>

#include "capture.h"

namespace hipsim {
namespace {

// The null streams come first, by device; the others follow in the order of their creation.
struct Streams : std::vector<std::shared_ptr<Stream>> {
  Streams() {
    for (int device = 0; device < TheMachine().device_count; ++device) {
      push_back(std::make_shared<Stream>(device, true));
    }
  }
};

uint64_t operations_run = 0;

Streams::iterator Position(hipStream_t handle) {
  auto& streams = Immortal<Streams>();
  const auto position = std::find_if(streams.begin(), streams.end(), [&](const auto& stream) {
    return static_cast<void*>(stream.get()) == handle;
  });
  if (position == streams.end()) {
    throw Failure{hipErrorInvalidHandle, "the stream was destroyed or never created"};
  }
  return position;
}

// The null stream and the blocking streams of a device wait for each other.
std::vector<Marker> ImplicitPredecessors(const Stream& stream) {
  auto& streams = Immortal<Streams>();
  const Stream* null_stream = streams[stream.device].get();
  std::vector<Marker> markers;
  for (const auto& other : streams) {
    const bool take_turns = other->device == stream.device && other->blocking && stream.blocking &&
                            (other.get() == null_stream) != (&stream == null_stream);
    if (take_turns && !other->pending.empty()) markers.push_back(other->End());
  }
  return markers;
}

void RunNext(Stream& stream) {
  const Operation operation = std::move(stream.pending.front());
  for (const Marker& marker : operation.after) {
    while (!marker.reached()) RunNext(*marker.stream);
  }
  if (operation.run) {
    operation.run();
    ++operations_run;
  }
  stream.pending.pop_front();
  ++stream.finished;
}

void RunUntil(const Marker& marker) {
  while (!marker.reached()) {
    RunNext(*marker.stream);
    if (!TheMachine().interleave) continue;
    for (const auto& other : Immortal<Streams>()) {
      if (other != marker.stream && !other->pending.empty()) RunNext(*other);
    }
  }
}

}  // namespace

bool Marker::reached() const { return !stream || stream->finished >= position; }

const std::vector<std::shared_ptr<Stream>>& AllStreams() { return Immortal<Streams>(); }

hipStream_t CreateStream(bool blocking) {
  const auto stream = std::make_shared<Stream>(CurrentDevice(), blocking);
  Immortal<Streams>().push_back(stream);
  ++TheMachine().counters.streams_in_use;
  return reinterpret_cast<hipStream_t>(stream.get());
}

void DestroyStream(hipStream_t handle) {
  const auto position = Position(handle);
  RunUntil((*position)->End());
  Immortal<Streams>().erase(position);
  --TheMachine().counters.streams_in_use;
}

Stream& FindStream(hipStream_t handle) {
  const bool is_null = !handle || handle == hipStreamLegacy;
  return is_null ? *Immortal<Streams>()[CurrentDevice()] : **Position(handle);
}

void Enqueue(Stream& stream, Operation operation) {
  if (stream.capture) {
    if (stream.capture->invalidated) throw Failure{hipErrorStreamCaptureInvalidated};
    stream.capture->operations.push_back(std::move(operation));
    return;
  }
  stream.clock_nanoseconds += operation.nanoseconds;
  if (!operation.run && operation.after.empty()) return;
  for (Marker& marker : ImplicitPredecessors(stream)) operation.after.push_back(std::move(marker));
  stream.pending.push_back(std::move(operation));
}

uint64_t OperationsRun() { return operations_run; }

void Wait(const Marker& marker) {
  ++TheMachine().counters.synchronisations;
  RunUntil(marker);
}

void WaitForStream(Stream& stream) {
  const bool is_null = &stream == Immortal<Streams>()[stream.device].get();
  if (!is_null) RefuseToWatch(stream, "waiting for a stream");
  for (const Marker& marker : ImplicitPredecessors(stream)) RunUntil(marker);
  Wait(stream.End());
}

void WaitForDevice(int device) {
  ++TheMachine().counters.synchronisations;
  for (const auto& stream : Immortal<Streams>()) {
    if (stream->device == device) RunUntil(stream->End());
  }
}

bool Poll(const Marker& marker) {
  if (marker.reached()) return true;
  RunNext(*marker.stream);
  return false;
}

}  // namespace hipsim
