#include "core/matmul/handles.h"

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>

#include "core/rocm/device.h"
#include "core/rocm/rocblas_api.h"
#include "core/rocm/rocblas_kernels.h"

namespace tvm_miopen {
namespace {

// A handle has a workspace and no lock, so it stays with one stream and one thread at a time.
struct StreamHandle {
  struct Destroy {
    void operator()(rocblas::Handle* handle) const {
      rocblas::Api().rocblas_destroy_handle(handle);
    }
  };

  StreamHandle(int device, void* stream, std::thread::id thread)
      : device(device), stream(stream), thread(thread) {}
  ~StreamHandle() {
    if (used_by_graph) std::ignore = handle.release();  // The graph uses its workspace for good.
  }

  const int device;
  void* const stream;
  const std::thread::id thread;  // Only for hipStreamPerThread.
  std::mutex mutex;
  std::unique_ptr<rocblas::Handle, Destroy> handle;  // Made at first use.
  bool used_by_graph = false;
};

auto CreateRocblasHandle(void* stream) {
  RequireNotCapturing(stream);
  RequireRocblasKernels(CurrentDevice());
  rocblas::Handle* handle = nullptr;
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_create_handle, &handle);
  std::unique_ptr<rocblas::Handle, StreamHandle::Destroy> owned(handle);
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_set_stream, handle, stream);
  // With atomics, a product's last bits would vary from run to run.
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_set_atomics_mode, handle, rocblas::Atomics::kNotAllowed);
  return owned;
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
  if (!entry->handle) entry->handle = CreateRocblasHandle(stream);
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

}  // namespace tvm_miopen
