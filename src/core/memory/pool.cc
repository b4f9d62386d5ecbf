#include "core/memory/pool.h"

#include <algorithm>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "core/memory/arena.h"
#include "core/memory/block_cache.h"
#include "core/rocm/device.h"
#include "core/rocm/stream_api.h"
#include "core/support/messages.h"
#include "core/support/process.h"

namespace tvm_miopen::pool {
namespace {

// Most streams are destroyed without notice, so those that were used longest ago make room.
constexpr size_t kMaxStreams = 64;

// One stream, or one capture on it.
struct Owner {
  int device;
  void* stream;
  std::thread::id thread;  // Only for hipStreamPerThread.
  std::optional<hip::CaptureId> capture;

  auto tied() const { return std::tie(device, stream, thread, capture); }
};

std::thread::id ThreadOf(void* stream) {
  return IsPerThread(stream) ? std::this_thread::get_id() : std::thread::id();
}

std::optional<hip::CaptureId> CaptureOn(void* stream) {
  if (!IsCapturing(stream)) return std::nullopt;
  auto status = hip::CaptureStatus::kNone;
  hip::CaptureId id = 0;
  hip::Check("hipStreamGetCaptureInfo",
             hip::StreamApi().hipStreamGetCaptureInfo(stream, &status, &id));
  return id;
}

// The books of the pool. It calls no HIP, so its lock is never held for long.
class Ledger {
 public:
  // Never destroyed: tensors may outlive the static destructors.
  static Ledger& Global() {
    static auto* const ledger = new Ledger();
    return *ledger;
  }

  // Null if a new block is needed, for which there is then room.
  void* Reuse(const Owner& owner, size_t wanted) {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<Account> account = AccountOf(owner);
    std::optional<Block> block = account->cache.Take(wanted);
    if (!block && owner.capture) {
      block = AccountOf({owner.device, owner.stream, owner.thread, {}})->cache.Take(wanted);
    }
    if (block) return Lend(account, *block, wanted);
    if (!owner.capture) Discard(owner.device, account->cache.MakeRoom(wanted));
    return nullptr;
  }

  void* Add(const Owner& owner, Block block) {
    const std::lock_guard lock(mutex_);
    bytes_held_[owner.device] += block.bytes;
    return Lend(AccountOf(owner), block, block.bytes);
  }

  void Return(void* data) {
    const std::lock_guard lock(mutex_);
    const auto entry = loans_.extract(data);
    if (!entry) return;
    const Loan& loan = entry.mapped();
    Account& account = *loan.account;
    account.cache.CountOut(loan.block, loan.wanted);
    if (!loan.crossed_streams && !account.closed) {
      account.cache.Keep(loan.block);
    } else if (!account.owner.capture) {
      Discard(account.owner.device, {loan.block});
    }
  }

  void NoteUse(const void* address, void* stream) {
    const std::lock_guard lock(mutex_);
    const auto after = loans_.upper_bound(address);
    if (after == loans_.begin()) return;
    Loan& loan = std::prev(after)->second;
    if (address >= static_cast<const char*>(loan.block.data) + loan.block.bytes) return;
    const Owner& owner = loan.account->owner;
    loan.crossed_streams |= stream != owner.stream || ThreadOf(stream) != owner.thread;
  }

  void DiscardUnused(int device) {
    const std::lock_guard lock(mutex_);
    for (const auto& account : newest_first_) {
      if (account->owner.device == device) DiscardUnused(*account);
    }
  }

  void CloseAccounts(int device, void* stream) {
    const std::lock_guard lock(mutex_);
    CloseIf([&](const Owner& owner) { return owner.device == device && owner.stream == stream; });
  }

  // The blocks that are now the caller's to free.
  std::vector<Block> TakeDiscarded(int device) {
    const std::lock_guard lock(mutex_);
    std::vector<Block> blocks = std::exchange(discarded_[device], {});
    for (const Block& block : blocks) bytes_held_[device] -= block.bytes;
    return blocks;
  }

  size_t BytesHeld(int device) {
    const std::lock_guard lock(mutex_);
    return bytes_held_[device];
  }

 private:
  struct Account {
    Owner owner;
    BlockCache cache = {};
    bool closed = false;
  };

  struct Loan {
    std::shared_ptr<Account> account;
    Block block;
    size_t wanted;
    bool crossed_streams = false;
  };

  std::shared_ptr<Account> AccountOf(const Owner& owner) {
    const auto found = std::find_if(newest_first_.begin(), newest_first_.end(),
                                    [&](const auto& a) { return a->owner.tied() == owner.tied(); });
    if (found != newest_first_.end()) {
      newest_first_.splice(newest_first_.begin(), newest_first_, found);
      return newest_first_.front();
    }
    if (newest_first_.size() >= kMaxStreams) {
      const Owner oldest = newest_first_.back()->owner;
      CloseIf([&](const Owner& other) { return other.tied() == oldest.tied(); });
    }
    return newest_first_.emplace_front(std::make_shared<Account>(Account{owner}));
  }

  template <typename Predicate>
  void CloseIf(const Predicate& is_ended) {
    newest_first_.remove_if([&](const auto& account) {
      account->closed = is_ended(account->owner);
      if (account->closed) DiscardUnused(*account);
      return account->closed;
    });
  }

  void* Lend(const std::shared_ptr<Account>& account, Block block, size_t wanted) {
    account->cache.CountIn(block, wanted);
    loans_.emplace(block.data, Loan{account, block, wanted});
    return block.data;
  }

  void DiscardUnused(Account& account) {
    if (!account.owner.capture) Discard(account.owner.device, account.cache.GiveUpAll());
  }

  void Discard(int device, const std::vector<Block>& blocks) {
    std::copy(blocks.begin(), blocks.end(), std::back_inserter(discarded_[device]));
  }

  std::mutex mutex_;
  std::list<std::shared_ptr<Account>> newest_first_;
  std::map<const void*, Loan> loans_;
  std::map<int, std::vector<Block>> discarded_;  // By device, as is the next.
  std::map<int, size_t> bytes_held_;
};

// hipFree first waits for all streams, which is what makes it safe for any block.
bool FreeDiscarded(int device) {
  const std::vector<Block> blocks = Ledger::Global().TakeDiscarded(device);
  if (blocks.empty()) return false;
  const DeviceScope scope(device);
  const hip::BesideCaptures relaxed;
  for (const Block& block : blocks) TVM_MIOPEN_CALL_HIP(hipFree, block.data);
  return true;
}

}  // namespace

void* Allocate(int device, void* stream, size_t bytes) {
  if (Arena* arena = Arena::Current()) return arena->Allocate(bytes);
  const size_t wanted = AlignedSize(bytes);
  const Owner owner{device, stream, ThreadOf(stream), CaptureOn(stream)};
  void* data = Ledger::Global().Reuse(owner, wanted);
  if (!owner.capture) FreeDiscarded(device);
  if (data != nullptr) return data;

  const DeviceScope scope(device);
  const hip::BesideCaptures relaxed;
  data = TryAllocateDirectly(device, wanted);
  if (data == nullptr) FailOutOfMemory(device, wanted);
  return Ledger::Global().Add(owner, {data, wanted});
}

// NOLINTNEXTLINE(bugprone-exception-escape): only when the host is out of memory.
void Free(void* data) noexcept {
  if (ForkedAfterUse()) return;  // The lock may be held by a thread that is not there.
  if (Arena* arena = Arena::Current(); arena && arena->Free(data)) return;
  Ledger::Global().Return(data);
}

void NoteUse(const void* address, void* stream) {
  if (!Arena::Current()) Ledger::Global().NoteUse(address, stream);
}

bool Trim(int device) {
  Ledger::Global().DiscardUnused(device);
  return FreeDiscarded(device);
}

void ForgetStream(int device, void* stream) {
  Ledger::Global().CloseAccounts(device, stream);
  FreeDiscarded(device);
}

size_t BytesHeld(int device) { return Ledger::Global().BytesHeld(device); }

void* TryAllocateDirectly(int device, size_t bytes) {
  do {
    void* data = nullptr;
    const hip::Status status = hip::Api().hipMalloc(&data, std::max<size_t>(bytes, 1));
    if (status != hip::Status::kOutOfMemory) {
      hip::Check("Allocating memory", status);
      return data;
    }
    hip::Api().hipGetLastError();  // Nobody else should see this.
  } while (Trim(device));
  return nullptr;
}

void FailOutOfMemory(int device, size_t bytes) {
  Fail("rocm:", device, " is out of memory: ", bytes,
       " more bytes were needed. Free some, or use a smaller batch.");
}

}  // namespace tvm_miopen::pool
