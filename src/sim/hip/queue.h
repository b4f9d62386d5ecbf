// Streams. Work runs as late as HIP's rules allow: only once the host waits for it.
#ifndef HIPSIM_HIP_QUEUE_H_
#define HIPSIM_HIP_QUEUE_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "machine.h"

namespace hipsim {

struct Stream;

// The point in a stream after its first `position` operations.
struct Marker {
  std::shared_ptr<Stream> stream;
  uint64_t position = 0;
  bool reached() const;
};

struct Operation {
  std::function<void()> run;
  int64_t nanoseconds = 0;  // Modelled, so that Find's choice is repeatable.
  std::vector<Marker> after = {};
  bool computes = false;  // A kernel or a matrix product.
  std::function<void()> check_before_replay = {};
};

struct Capture {
  uint64_t id;
  hipStreamCaptureMode mode;
  std::thread::id thread;
  bool invalidated = false;
  std::vector<Operation> operations = {};
};

struct Stream : std::enable_shared_from_this<Stream> {
  Stream(int device, bool blocking) : device(device), blocking(blocking) {}
  Marker End() { return {shared_from_this(), finished + pending.size()}; }

  const int device;
  const bool blocking;  // Whether it takes turns with the null stream.
  std::deque<Operation> pending;
  uint64_t finished = 0;
  int64_t clock_nanoseconds = 0;
  std::optional<Capture> capture;
};

const std::vector<std::shared_ptr<Stream>>& AllStreams();
hipStream_t CreateStream(bool blocking);
void DestroyStream(hipStream_t handle);
Stream& FindStream(hipStream_t handle);  // Null is the current device's null stream.

// An operation with nothing to run only moves the clock, unless it orders streams.
void Enqueue(Stream& stream, Operation operation);

// How many operations have run in this process.
uint64_t OperationsRun();

void Wait(const Marker& marker);
void WaitForStream(Stream& stream);
void WaitForDevice(int device);

// Whether the marker was reached. If not, one operation runs, so that polling ends.
bool Poll(const Marker& marker);

}  // namespace hipsim

#endif  // HIPSIM_HIP_QUEUE_H_
