// Device memory. A device pointer leads to pages that fault when the host touches them; the bytes
// are elsewhere, and only queued work learns where.
#ifndef HIPSIM_HIP_MEMORY_H_
#define HIPSIM_HIP_MEMORY_H_

#include <cstddef>

namespace hipsim {

// Where `bytes` bytes at `pointer` really are. Fails, naming `user`, unless `device` can use them.
char* Backing(const void* pointer, size_t bytes, int device, const char* user);

}  // namespace hipsim

#endif  // HIPSIM_HIP_MEMORY_H_
