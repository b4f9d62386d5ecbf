// One piece of GPU memory for runs that follow each other on one stream. The same requests get the
// same addresses, so the HIP graphs of any number of shapes can share it.
#ifndef TVM_MIOPEN_CORE_ARENA_H_
#define TVM_MIOPEN_CORE_ARENA_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#pragma GCC visibility push(default)
namespace tvm_miopen {

// A multiple of the alignment that hipMalloc gives, and never 0.
constexpr size_t AlignedSize(size_t bytes) {
  constexpr size_t kAlignment = 256;
  return bytes == 0 ? kAlignment : (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

// The device must be current in every call, and in the destructor.
class Arena {
 public:
  // Spans one run. The pool serves this thread from the arena, and at the end all of it is free.
  class Run {
   public:
    explicit Run(Arena& arena);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

   private:
    Arena& arena_;
  };

  explicit Arena(int device) : device_(device) {}

  static Arena* Current();

  // What does not fit is allocated by itself, and freed as soon as it comes back.
  void* Allocate(size_t bytes);
  bool Free(void* data);  // False if it is not from here.

  // These two are for between runs. The first does nothing where the device has no room.
  void GrowToFitLastRun();
  void Release();

  bool fits_last_run() const { return extent_ <= capacity_; }
  void* data() const { return memory_.get(); }
  size_t capacity() const { return capacity_; }
  uint64_t epoch() const { return epoch_; }  // Changes whenever the addresses do.

 private:
  struct FreeMemory {
    void operator()(void* data) const;
  };
  using Memory = std::unique_ptr<void, FreeMemory>;

  struct Placed {
    size_t offset;
    Memory overflow;
  };

  size_t OffsetFor(size_t bytes) const;

  const int device_;
  Memory memory_;
  size_t capacity_ = 0;
  uint64_t epoch_ = 0;
  // The run is laid out as if the arena had no end.
  std::map<size_t, size_t> ends_by_offset_;
  std::map<void*, Placed> placed_;
  size_t extent_ = 0;
};

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_ARENA_H_
