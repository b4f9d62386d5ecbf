#include "core/memory/arena.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/memory/pool.h"
#include "core/rocm/hip_api.h"

namespace tvm_miopen {
namespace {

thread_local Arena* current_arena = nullptr;

}  // namespace

Arena::Run::Run(Arena& arena) : arena_(arena) {
  arena.extent_ = 0;
  current_arena = &arena;
}

Arena::Run::~Run() {
  current_arena = nullptr;
  arena_.ends_by_offset_.clear();
  arena_.placed_.clear();
}

Arena* Arena::Current() { return current_arena; }

void* Arena::Allocate(size_t bytes) {
  const size_t size = AlignedSize(bytes);
  const size_t offset = OffsetFor(size);
  Memory overflow;
  if (offset + size > capacity_) {
    overflow.reset(pool::TryAllocateDirectly(device_, size));
    if (!overflow) pool::FailOutOfMemory(device_, size);
  }
  void* data = overflow ? overflow.get() : static_cast<char*>(memory_.get()) + offset;
  extent_ = std::max(extent_, offset + size);
  ends_by_offset_.emplace(offset, offset + size);
  placed_.emplace(data, Placed{offset, std::move(overflow)});
  return data;
}

bool Arena::Free(void* data) {
  const auto entry = placed_.extract(data);
  if (entry) ends_by_offset_.erase(entry.mapped().offset);
  return !entry.empty();
}

void Arena::GrowToFitLastRun() {
  if (fits_last_run()) return;
  Release();
  memory_.reset(pool::TryAllocateDirectly(device_, extent_));
  if (memory_) capacity_ = extent_;
}

void Arena::Release() {
  memory_.reset();
  capacity_ = 0;
  ++epoch_;
}

// The smallest gap that is large enough, else the end.
size_t Arena::OffsetFor(size_t bytes) const {
  size_t best_offset = 0;
  size_t best_gap = SIZE_MAX;
  size_t previous_end = 0;
  for (const auto& [offset, end] : ends_by_offset_) {
    if (const size_t gap = offset - previous_end; gap >= bytes && gap < best_gap) {
      best_offset = previous_end;
      best_gap = gap;
    }
    previous_end = end;
  }
  return best_gap == SIZE_MAX ? previous_end : best_offset;
}

void Arena::FreeMemory::operator()(void* data) const { hip::Api().hipFree(data); }

}  // namespace tvm_miopen
