#include "matmul.h"

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>

#include "core/rocm/device.h"
#include "core/rocm/rocblas_api.h"
#include "core/rocm/rocblas_kernels.h"
#include "core/support/messages.h"
#include "core/support/process.h"
#include "core/support/tensors.h"

namespace tvm_miopen {
namespace {

void CheckRocblas(const char* function, rocblas::Status status) {
  if (status == rocblas::Status::kSuccess) return;
  Fail(function, " returned ", rocblas::Api().rocblas_status_to_string(status),
       ". Check that the GPU has memory free and that this ROCm supports it, or leave rocblas out "
       "of the target's libs.");
}

#define TVM_MIOPEN_ROCBLAS_CALL(function, ...) \
  CheckRocblas(#function, rocblas::Api().function(__VA_ARGS__))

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

// A tensor seen as a batch of row-major matrices, after any transposition.
struct Matrices : DeviceTensor {
  Matrices(const char* name, const MatmulOperand& operand)
      : DeviceTensor(name, operand.tensor), transposed(operand.transposed) {
    if (shape.rank < 2) Refuse("The ", name, " has shape ", shape.ToString(), "; it needs 2 axes.");
    rows = shape[shape.rank - (transposed ? 1 : 2)];
    columns = shape[shape.rank - (transposed ? 2 : 1)];
    for (int axis = 0; axis < shape.rank - 2; ++axis) count *= shape[axis];
    if (std::max({rows, columns, count}) > kMaxMiopenSize) {
      Refuse("The ", name, " has shape ", shape.ToString(), ", past rocBLAS's 32-bit limit.");
    }
  }

  rocblas::DataType RocblasType() const {
    if (type == miopen::DataType::kFloat) return rocblas::DataType::kFloat;
    if (type == miopen::DataType::kHalf) return rocblas::DataType::kHalf;
    if (type == miopen::DataType::kBFloat16) return rocblas::DataType::kBFloat16;
    Refuse("The ", name, " has type ", TypeName(type),
           "; it must be float32, float16 or bfloat16.");
  }

  rocblas::Operation operation() const {
    return transposed ? rocblas::Operation::kTranspose : rocblas::Operation::kNone;
  }
  int row_stride() const { return std::max(static_cast<int>(shape[shape.rank - 1]), 1); }
  int64_t matrix_stride() const { return count == 1 ? 0 : rows * columns; }

  bool transposed;
  int64_t count = 1;
  int64_t rows;
  int64_t columns;
};

void Validate(const Matrices& a, const Matrices& b, const Matrices& y) {
  a.RequireDeviceOf(y);
  b.RequireDeviceOf(y);
  const auto fits_batch = [&](const Matrices& x) { return x.count == 1 || x.count == y.count; };
  if (a.columns != b.rows || a.rows != y.rows || b.columns != y.columns || !fits_batch(a) ||
      !fits_batch(b)) {
    Refuse("The product of ", a.shape.ToString(), a.transposed ? " transposed" : "", " and ",
           b.shape.ToString(), b.transposed ? " transposed" : "", " cannot have shape ",
           y.shape.ToString(), ".");
  }
  if (a.type != b.type || (y.type != a.type && y.type != miopen::DataType::kFloat)) {
    Refuse("rocBLAS has no product of ", TypeName(a.type), " and ", TypeName(b.type), " in ",
           TypeName(y.type), ".");
  }
  if (y.Overlaps(a) || y.Overlaps(b)) Refuse("The product overlaps one of its factors.");
}

// rocBLAS is column-major, so it computes the transpose: b first, then a.
void Multiply(rocblas::Handle* handle, const Matrices& a, const Matrices& b, const Matrices& y) {
  // Against one matrix, a whole batch is one tall product.
  const bool tall =
      b.count == 1 && a.count == y.count && !a.transposed && y.count * y.rows <= kMaxMiopenSize;
  const auto rows = static_cast<int>(tall ? y.count * y.rows : y.rows);
  const auto batches = static_cast<int>(tall ? 1 : y.count);
  const float one = 1;
  const float zero = 0;
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_gemm_strided_batched_ex, handle, b.operation(), a.operation(),
                          static_cast<int>(y.columns), rows, static_cast<int>(a.columns), &one,  //
                          b.data, b.RocblasType(), b.row_stride(), b.matrix_stride(),            //
                          a.data, a.RocblasType(), a.row_stride(), a.matrix_stride(), &zero,     //
                          y.data, y.RocblasType(), y.row_stride(), y.matrix_stride(),            //
                          y.data, y.RocblasType(), y.row_stride(), y.matrix_stride(),            //
                          batches, rocblas::DataType::kFloat, rocblas::Algorithm::kStandard, 0, 0);
}

}  // namespace

void Matmul(const MatmulOperand& a, const MatmulOperand& b, const DLTensor& y, void* stream) {
  const Matrices left("left factor", a);
  const Matrices right("right factor", b);
  const Matrices product("product", {y, false});
  Validate(left, right, product);
  if (product.elements == 0) return;

  const CallScope call;
  const DeviceScope scope(product.device);
  const std::shared_ptr<StreamHandle> entry = HandleFor(product.device, stream);
  const std::lock_guard lock(entry->mutex);
  if (!entry->handle) entry->handle = CreateRocblasHandle(stream);
  entry->used_by_graph |= IsCapturing(stream);
  Multiply(entry->handle.get(), left, right, product);
}

void ReleaseMatmulHandle(int device, void* stream) {
  HandleCache* const cache = HandleCache::Global();
  const std::lock_guard lock(cache->mutex);
  cache->newest_first.remove_if([&](const auto& entry) {
    if (entry->device != device || entry->stream != stream) return false;
    entry->used_by_graph = false;
    return true;
  });
}

}  // namespace tvm_miopen
