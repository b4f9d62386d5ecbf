// Device memory. A device pointer leads to pages that fault when the host touches them; the bytes
// are elsewhere, and only queued work learns where.
#ifndef HIPSIM_HIP_MEMORY_H_
#define HIPSIM_HIP_MEMORY_H_

#include <cstddef>

namespace hipsim {

// Where `bytes` bytes at `pointer` really are. Fails, naming `user`, unless `device` can use them.
char* Backing(const void* pointer, size_t bytes, int device, const char* user);

// How many bytes follow `pointer` in its allocation, which must exist.
size_t BytesFrom(const void* pointer);

enum class Place { kHost, kPinnedHost, kDevice };

struct CopyOperand {
  char* data;
  Place place;
};

CopyOperand FindCopyOperand(const void* pointer, size_t bytes, bool must_be_allocated);

}  // namespace hipsim

#endif  // HIPSIM_HIP_MEMORY_H_
