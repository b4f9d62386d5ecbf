#ifndef HIPSIM_HIP_EVENT_H_
#define HIPSIM_HIP_EVENT_H_

#include "queue.h"

struct ihipEvent_t {
  void Record(hipsim::Stream& stream) {
    marker = stream.End();
    nanoseconds = stream.clock_nanoseconds;
  }

  hipsim::Marker marker;
  int64_t nanoseconds = 0;
};

#endif  // HIPSIM_HIP_EVENT_H_
