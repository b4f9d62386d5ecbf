// Decides which blocks of GPU memory one stream reuses, and which it gives up. It calls no HIP.
#ifndef TVM_MIOPEN_CORE_BLOCK_CACHE_H_
#define TVM_MIOPEN_CORE_BLOCK_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace tvm_miopen {

struct Block {
  void* data;
  size_t bytes;
};

// Its blocks add up to at most twice the peak, which is the most that was ever wanted at once.
class BlockCache {
 public:
  // An unused block for a request, unless a new one would be better.
  std::optional<Block> Take(size_t wanted);

  // Gives up the blocks that were unused longest, until a new one of this size is within the bound.
  std::vector<Block> MakeRoom(size_t bytes);
  std::vector<Block> GiveUpAll();

  // A block comes into use for a request, and goes out of use.
  void CountIn(Block block, size_t wanted);
  void CountOut(Block block, size_t wanted);

  void Keep(Block block);

 private:
  struct Unused {
    void* data;
    uint64_t since;
  };
  using UnusedBySize = std::multimap<size_t, Unused>;

  Block Remove(UnusedBySize::iterator position);
  size_t PeakWith(size_t wanted) const;

  UnusedBySize unused_;
  uint64_t clock_ = 0;
  size_t unused_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t wanted_bytes_ = 0;  // The part of used_bytes_ that was asked for.
  size_t peak_ = 0;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_BLOCK_CACHE_H_
