#include "core/memory/block_cache.h"

#include <algorithm>

namespace tvm_miopen {

std::optional<Block> BlockCache::Take(size_t wanted) {
  const auto smallest = unused_.lower_bound(wanted);
  if (smallest == unused_.end()) return std::nullopt;
  const size_t excess = smallest->first - wanted;
  if (excess <= wanted) return Remove(smallest);
  // A small result that is kept would tie up a large block, so that is the last resort. It starts
  // well below the bound, or one inference would give up the blocks that the next one needs.
  const size_t peak = PeakWith(wanted);
  const bool may_grow = used_bytes_ + unused_bytes_ + wanted <= peak + peak / 2;
  const bool may_waste = used_bytes_ - wanted_bytes_ + excess <= peak;
  if (may_grow || !may_waste) return std::nullopt;
  return Remove(smallest);
}

std::vector<Block> BlockCache::MakeRoom(size_t bytes) {
  const auto is_older = [](const auto& a, const auto& b) {
    return a.second.since < b.second.since;
  };
  std::vector<Block> given_up;
  while (!unused_.empty() && used_bytes_ + unused_bytes_ + bytes > 2 * PeakWith(bytes)) {
    given_up.push_back(Remove(std::min_element(unused_.begin(), unused_.end(), is_older)));
  }
  return given_up;
}

std::vector<Block> BlockCache::GiveUpAll() {
  std::vector<Block> given_up;
  while (!unused_.empty()) given_up.push_back(Remove(unused_.begin()));
  return given_up;
}

void BlockCache::CountIn(Block block, size_t wanted) {
  peak_ = PeakWith(wanted);
  used_bytes_ += block.bytes;
  wanted_bytes_ += wanted;
}

void BlockCache::CountOut(Block block, size_t wanted) {
  used_bytes_ -= block.bytes;
  wanted_bytes_ -= wanted;
}

void BlockCache::Keep(Block block) {
  unused_.emplace(block.bytes, Unused{block.data, ++clock_});
  unused_bytes_ += block.bytes;
}

Block BlockCache::Remove(UnusedBySize::iterator position) {
  const Block block{position->second.data, position->first};
  unused_.erase(position);
  unused_bytes_ -= block.bytes;
  return block;
}

size_t BlockCache::PeakWith(size_t wanted) const { return std::max(peak_, wanted_bytes_ + wanted); }

}  // namespace tvm_miopen
