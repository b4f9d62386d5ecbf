#include "core/matmul/handles.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "core/memory/pool.h"
#include "core/rocm/capture_gate.h"
#include "core/rocm/device.h"
#include "core/rocm/rocblas_api.h"
#include "core/rocm/rocblas_kernels.h"

namespace tvm_miopen {
namespace {

struct DestroyRocblasHandle {
  void operator()(rocblas::Handle* handle) const { rocblas::Api().rocblas_destroy_handle(handle); }
};
using OwnedRocblasHandle = std::unique_ptr<rocblas::Handle, DestroyRocblasHandle>;

std::atomic<size_t> rocblas_bytes_held{0};

// A handle has a workspace and no lock, so it stays with one stream and one thread at a time.
struct StreamHandle {
  StreamHandle(int device, void* stream, std::thread::id thread)
      : device(device), stream(stream), thread(thread) {}
  ~StreamHandle() {
    if (used_by_graph) {
      std::ignore = handle.release();  // The graph uses its workspace for good.
    } else {
      rocblas_bytes_held -= bytes;
    }
  }

  const int device;
  void* const stream;
  const std::thread::id thread;  // Only for hipStreamPerThread.
  std::mutex mutex;
  OwnedRocblasHandle handle;  // Made at first use.
  std::atomic<size_t> bytes{0};
  bool used_by_graph = false;
};

OwnedRocblasHandle CreateRocblasHandle() {
  rocblas::Handle* handle = nullptr;
  rocblas::Status status{};
  do {
    status = rocblas::Api().rocblas_create_handle(&handle);
  } while (status == rocblas::Status::kOutOfMemory && pool::Trim(CurrentDevice()));
  rocblas::Check("rocblas_create_handle", status);
  return OwnedRocblasHandle(handle);
}

size_t WorkspaceBytesOf(const OwnedRocblasHandle& handle) {
  size_t bytes = 0;
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_get_device_memory_size, handle.get(), &bytes);
  return bytes;
}

void Open(StreamHandle& entry) {
  RequireRocblasKernels(entry.device);
  OwnedRocblasHandle handle = CreateRocblasHandle();
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_set_stream, handle.get(), entry.stream);
  // With atomics, a product's last bits would vary from run to run.
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_set_atomics_mode, handle.get(), rocblas::Atomics::kNotAllowed);
  entry.bytes = WorkspaceBytesOf(handle);
  rocblas_bytes_held += entry.bytes;
  entry.handle = std::move(handle);
}

struct HandleCache {
  static HandleCache* Global() {
    static auto* const cache = new HandleCache();  // Never destroyed: rocBLAS may be gone by then.
    return cache;
  }

  std::mutex mutex;
  std::list<std::shared_ptr<StreamHandle>> newest_first;
};

// Most streams are destroyed without notice, so the handles that were used longest ago make room.
std::shared_ptr<StreamHandle> HandleFor(int device, void* stream) {
  constexpr size_t kMaxHandles = 64;
  HandleCache* const cache = HandleCache::Global();
  const auto thread = IsPerThread(stream) ? std::this_thread::get_id() : std::thread::id();
  const std::lock_guard lock(cache->mutex);
  auto& handles = cache->newest_first;
  const auto found = std::find_if(handles.begin(), handles.end(), [&](const auto& entry) {
    return entry->device == device && entry->stream == stream && entry->thread == thread;
  });
  if (found != handles.end()) {
    handles.splice(handles.begin(), handles, found);
  } else {
    handles.push_front(std::make_shared<StreamHandle>(device, stream, thread));
    if (handles.size() > kMaxHandles) handles.pop_back();
  }
  return handles.front();
}

}  // namespace

void WithRocblasHandle(int device, void* stream,
                       const std::function<void(rocblas::Handle*)>& work) {
  const std::shared_ptr<StreamHandle> entry = HandleFor(device, stream);
  const std::lock_guard lock(entry->mutex);
  const bool is_first = !entry->handle;
  if (is_first) RequireNotCapturing(stream);
  const BetweenCaptures rocblas_sets_itself_up(is_first);
  if (is_first) Open(*entry);
  entry->used_by_graph |= IsCapturing(stream);
  work(entry->handle.get());
}

void ReleaseRocblasHandle(int device, void* stream) {
  HandleCache* const cache = HandleCache::Global();
  const std::lock_guard lock(cache->mutex);
  cache->newest_first.remove_if([&](const auto& entry) {
    if (entry->device != device || entry->stream != stream) return false;
    entry->used_by_graph = false;
    return true;
  });
}

// The size depends on the GPU, the release and a variable, and only a handle can tell it.
size_t BytesPerRocblasHandle() {
  static std::mutex mutex;
  static auto* const by_device = new std::map<int, size_t>;
  const int device = CurrentDevice();
  const std::lock_guard lock(mutex);
  if (by_device->count(device) == 0) {
    by_device->emplace(device, RocblasFile().empty() ? 0 : WorkspaceBytesOf(CreateRocblasHandle()));
  }
  return by_device->at(device);
}

size_t RocblasBytesOf(int device, void* stream) {
  HandleCache* const cache = HandleCache::Global();
  const std::lock_guard lock(cache->mutex);
  size_t bytes = 0;
  for (const auto& entry : cache->newest_first) {
    if (entry->device == device && entry->stream == stream) bytes += entry->bytes;
  }
  return bytes;
}

size_t RocblasBytesHeld() { return rocblas_bytes_held; }

}  // namespace tvm_miopen
