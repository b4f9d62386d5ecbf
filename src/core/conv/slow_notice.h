// Tells the user, once, that slow work is under way.
#ifndef TVM_MIOPEN_CORE_SLOW_NOTICE_H_
#define TVM_MIOPEN_CORE_SLOW_NOTICE_H_

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

namespace tvm_miopen {

// Prints its message when the Timers made for it have together lived longer than `patience`.
class SlowNotice {
 public:
  using Clock = std::chrono::steady_clock;

  SlowNotice(Clock::duration patience, const char* message)
      : ticks_left_(patience.count()), message_(message) {}

  class Timer {
   public:
    explicit Timer(SlowNotice& notice);
    ~Timer();

   private:
    SlowNotice& notice_;
    Clock::time_point start_ = Clock::now();
    std::promise<void> finished_;
    std::thread watcher_;
  };

 private:
  std::atomic<Clock::rep> ticks_left_;
  std::atomic<bool> printed_{false};
  const char* message_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_SLOW_NOTICE_H_
