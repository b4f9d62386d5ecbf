#include "workspaces.h"

#include <cstdint>
#include <tuple>

#include "hip_api.h"

namespace tvm_miopen {

template <typename Predicate>
void Workspaces::ReleaseIf(Predicate is_unwanted) {
  for (auto slot = slots_.begin(); slot != slots_.end();) {
    if (!is_unwanted(*slot)) {
      ++slot;
      continue;
    }
    if (slot->pinned) std::ignore = slot->memory.release();
    slot = slots_.erase(slot);
  }
}

Workspaces::~Workspaces() {
  ReleaseIf([](const Slot&) { return true; });
}

const DeviceMemory& Workspaces::Of(void* stream) const {
  for (const Slot& slot : slots_) {
    if (slot.stream == stream) return slot.memory;
  }
  static const DeviceMemory none;
  return none;
}

bool Workspaces::Reserve(void* stream, size_t bytes) {
  if (bytes <= SizeOf(Of(stream))) return true;
  ReleaseIf([stream](const Slot& slot) { return slot.stream == stream; });
  if (slots_.size() == kMaxStreams) {
    ReleaseIf([oldest = slots_.front().stream](const Slot& slot) { return slot.stream == oldest; });
  }
  DeviceMemory memory = TryAllocate(bytes);
  if (!memory) return false;
  slots_.push_back({stream, std::move(memory)});
  return true;
}

void Workspaces::Pin(void* stream) {
  for (Slot& slot : slots_) slot.pinned |= slot.stream == stream;
}

void Workspaces::ReleaseAllBut(void* stream) {
  // hipStreamPerThread is one value for a different stream in each thread.
  const bool is_per_thread = reinterpret_cast<uintptr_t>(stream) == hip::kStreamPerThread;
  ReleaseIf([&](const Slot& slot) { return slot.stream != stream || is_per_thread; });
}

}  // namespace tvm_miopen
