#ifndef HIPSIM_HIP_EVENT_H_
#define HIPSIM_HIP_EVENT_H_

#include "queue.h"

struct ihipEvent_t {
  void Record(hipsim::Stream& stream) {
    marker = stream.End();
    nanoseconds = stream.clock_nanoseconds;
    capture_id = stream.capture ? stream.capture->id : 0;
  }

  hipsim::Marker marker;
  int64_t nanoseconds = 0;
  uint64_t capture_id = 0;  // Not 0 if it was recorded into a graph, and so marks no real work.
};

#endif  // HIPSIM_HIP_EVENT_H_
