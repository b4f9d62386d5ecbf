// The GPU memory of TVM's virtual machines and kernels. A block comes back while the kernels that
// use it are still queued, so only later work on the same stream may have it. What a HIP graph uses
// is set aside for good, since nobody says when a graph is destroyed.
#ifndef TVM_MIOPEN_CORE_POOL_H_
#define TVM_MIOPEN_CORE_POOL_H_

#include <cstddef>

#pragma GCC visibility push(default)
namespace tvm_miopen::pool {

// For work on `stream`. Where the thread has a current Arena, these two go to that instead.
void* Allocate(int device, void* stream, size_t bytes);
void Free(void* data) noexcept;

// Says that work on `stream` touches this address, which need not be the pool's. A block that a
// second stream has touched is not reused.
void NoteUse(const void* address, void* stream);

// Frees the blocks that are not in use. False if there were none.
bool Trim(int device);

// For a stream that is about to be destroyed.
void ForgetStream(int device, void* stream);

size_t BytesHeld(int device);

// hipMalloc on the current device, which must be `device`. Trims the pool if that is needed, and
// returns null if it is not enough.
void* TryAllocateDirectly(int device, size_t bytes);

[[noreturn]] void FailOutOfMemory(int device, size_t bytes);

}  // namespace tvm_miopen::pool
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_POOL_H_
