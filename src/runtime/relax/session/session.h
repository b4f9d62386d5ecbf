// Runs one library for any number of threads, each request on a worker of its own.
#ifndef TVM_MIOPEN_SESSION_SESSION_H_
#define TVM_MIOPEN_SESSION_SESSION_H_

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "worker.h"

namespace tvm_miopen::session {

struct Status {
  std::string reason;  // Why the last run was not a replay. Empty if it was.
  int64_t graphs = 0;
  int64_t replays = 0;
  int64_t streams = 0;
  int64_t device_bytes = 0;
};

// Safe from any thread.
class Session {
 public:
  Session(ffi::Module library, int device, int64_t max_graphs);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Tensors Run(const Request& request);

  // Waits for the runs under way, and frees everything.
  void Close();

  DLDevice device() const { return device_; }
  Status status() const;

 private:
  struct Slot {
    std::unique_ptr<Worker> worker;  // Made by the thread that has taken the slot.
    bool taken = false;
    size_t graphs = 0;  // As it was last given back, like the next.
    size_t bytes = 0;
  };
  using Slots = std::list<Slot>;
  class Lease;

  Slots::iterator Take(bool alone);
  void GiveBack(Slots::iterator slot, bool alone);
  bool IsIdle() const;
  bool MayReplay() const;
  void Note(const Reply& reply);
  void Note(const ReplayFailure& failure);

  const DLDevice device_;
  const size_t max_graphs_;
  const bool has_our_runtime_;
  std::unique_ptr<Program> program_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Slots slots_;  // The one that was given back last comes first.
  bool closed_ = false;
  bool reserved_ = false;  // For a request that needs all the memory.
  std::string why_no_graphs_;
  int failed_captures_ = 0;
  int64_t replays_ = 0;
  bool last_run_replayed_ = false;
};

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_SESSION_H_
