// Lends each request of a session a worker, and decides when the GPU has room for another.
#ifndef TVM_MIOPEN_WORKER_POOL_H_
#define TVM_MIOPEN_WORKER_POOL_H_

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <tuple>

#include "core/rocm/device.h"
#include "core/support/messages.h"

namespace tvm_miopen {

// What one worker holds on the GPU, or several.
struct Holdings {
  size_t streams = 0;
  size_t bytes = 0;
  size_t graphs = 0;
};

// Safe from any thread, with the device current. A Worker has holdings() and ReleaseMemory().
template <typename Worker>
class WorkerPool {
 public:
  WorkerPool() = default;
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() {
    for (Slot& slot : slots_) std::ignore = slot.worker.release();  // Only after a fork or in exit.
  }

  // Calls `work` with a std::unique_ptr<Worker>&, which it fills if it is empty, and may reset.
  // Work that finds the GPU full is done again alone, with the memory of all workers.
  template <typename Work>
  auto Run(const Work& work) {
    for (bool alone = false;; alone = true) {
      const Lease lease(*this, alone);
      try {
        if (alone && lease.slot->worker) lease.slot->worker->ReleaseMemory();
        return work(lease.slot->worker);
      } catch (const std::exception& error) {
        if (alone || !IsOutOfMemory(error)) throw;
      }
    }
  }

  // Waits for the work under way, frees the workers, and refuses all later work.
  void Close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
    changed_.wait(lock, [&] { return IsIdle(); });
    slots_.clear();
  }

  Holdings holdings() const {
    const std::lock_guard lock(mutex_);
    Holdings total{slots_.size()};
    for (const Slot& slot : slots_) {
      total.bytes += slot.holdings.bytes;
      total.graphs += slot.holdings.graphs;
    }
    return total;
  }

 private:
  // Further requests wait. Each worker has memory of its own, and a GPU has few hardware queues.
  static constexpr size_t kMaxWorkers = 16;

  struct Slot {
    std::unique_ptr<Worker> worker;  // Made by the thread that has taken the slot.
    bool taken = false;
    Holdings holdings;  // As it was last given back. No stream until then.
  };
  using Slots = std::list<Slot>;

  struct Lease {
    Lease(WorkerPool& pool, bool alone) : pool(pool), alone(alone), slot(pool.Take(alone)) {}
    ~Lease() { pool.GiveBack(slot, alone); }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    WorkerPool& pool;
    const bool alone;
    const typename Slots::iterator slot;
  };

  // TVM passes on only the words of an error. These are HIP's, and ours.
  static bool IsOutOfMemory(const std::exception& error) {
    return std::string_view(error.what()).find("out of memory") != std::string_view::npos;
  }

  typename Slots::iterator Take(bool alone) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return closed_ || (!reserved_ && (alone || FirstFree() != slots_.end() || MayAddWorker()));
    });
    if (alone && !closed_) {
      reserved_ = true;
      changed_.wait(lock, [&] { return IsIdle(); });
      if (!slots_.empty()) slots_.erase(std::next(slots_.begin()), slots_.end());
    }
    if (closed_) Refuse("The session is closed.");
    const auto slot = FirstFree() != slots_.end() ? FirstFree() : slots_.emplace(slots_.end());
    slot->taken = true;
    return slot;
  }

  void GiveBack(typename Slots::iterator slot, bool alone) {
    const std::lock_guard lock(mutex_);
    if (slot->worker) {
      slot->taken = false;
      slot->holdings = slot->worker->holdings();
      slots_.splice(slots_.begin(), slots_, slot);
    } else {
      slots_.erase(slot);
    }
    if (alone) reserved_ = false;
    changed_.notify_all();
  }

  // A new worker will need as much as the largest, and so will each that is at its first request.
  // Until one has finished a request, nobody knows how much that is.
  bool MayAddWorker() const {
    if (slots_.empty()) return true;
    size_t largest = 0;
    size_t starting = 0;
    for (const Slot& slot : slots_) {
      largest = std::max(largest, slot.holdings.bytes);
      starting += slot.holdings.streams == 0;
    }
    return slots_.size() < kMaxWorkers && starting < slots_.size() &&
           largest * (starting + 1) <= QueryMemory().available;
  }

  typename Slots::iterator FirstFree() {
    return std::find_if(slots_.begin(), slots_.end(), [](const Slot& slot) { return !slot.taken; });
  }

  bool IsIdle() const {
    return std::none_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return slot.taken; });
  }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Slots slots_;  // The one that was given back last comes first.
  bool closed_ = false;
  bool reserved_ = false;  // For a request that needs all the memory.
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_WORKER_POOL_H_
