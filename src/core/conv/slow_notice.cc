#include "core/conv/slow_notice.h"

#include "core/support/messages.h"

namespace tvm_miopen {

SlowNotice::Timer::Timer(SlowNotice& notice) : notice_(notice) {
  if (notice.printed_) return;
  watcher_ = std::thread([&notice, finished = finished_.get_future()] {
    if (finished.wait_for(Clock::duration(notice.ticks_left_)) == std::future_status::ready) return;
    if (!notice.printed_.exchange(true)) Notify(notice.message_);
  });
}

SlowNotice::Timer::~Timer() {
  if (!watcher_.joinable()) return;
  finished_.set_value();
  watcher_.join();
  notice_.ticks_left_ -= (Clock::now() - start_).count();
}

}  // namespace tvm_miopen
