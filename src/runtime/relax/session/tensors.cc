#include "tensors.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <new>

#include "core/memory/pool.h"
#include "core/support/float_format.h"
#include "core/support/messages.h"
#include "runtime/common/hip.h"

namespace tvm_miopen::session {
namespace {

struct BorrowedMemory {
  void* data;
  void AllocData(DLTensor* tensor) const { tensor->data = data; }
  void FreeData(DLTensor* /*tensor*/) const {}
};

struct HostMemory {
  static constexpr std::align_val_t kAlignment{64};  // What TVM's host code asks for.
  static void AllocData(DLTensor* tensor) {
    tensor->data = operator new(ffi::GetDataSize(*tensor), kAlignment);
  }
  static void FreeData(DLTensor* tensor) { operator delete(tensor->data, kAlignment); }
};

struct GpuMemory : BorrowedMemory {
  static void FreeData(DLTensor* tensor) {
    ReleaseQuietly([&] {
      const DeviceScope scope(tensor->device.device_id);
      hip::Api().hipFree(tensor->data);
    });
  }
};

bool AgreeRoughly(const char* a, const char* b, size_t bytes, FloatFormat format) {
  double largest = 0;
  double difference = 0;
  for (size_t offset = 0; offset < bytes; offset += format.bits / 8) {
    const double x = format.Read(a + offset);
    const double y = format.Read(b + offset);
    if (std::isfinite(x) && std::isfinite(y)) {
      largest = std::max(largest, std::abs(x));
      difference = std::max(difference, std::abs(x - y));
    } else if (x != y && !(std::isnan(x) && std::isnan(y))) {
      return false;
    }
  }
  return difference <= format.tolerance() * largest;
}

bool Agree(const ffi::Tensor& a, const ffi::Tensor& b) {
  if (Describe(a) != Describe(b)) return false;
  if (std::memcmp(AddressOf(a), AddressOf(b), BytesOf(a)) == 0) return true;
  const auto format = FloatFormat::Of(a.dtype());
  return format && AgreeRoughly(AddressOf(a), AddressOf(b), BytesOf(a), *format);
}

}  // namespace

ffi::Tensor Borrow(void* data, ffi::ShapeView shape, DLDataType type, DLDevice device) {
  return ffi::Tensor::FromNDAlloc(BorrowedMemory{data}, shape, type, device);
}

ffi::Tensor EmptyLike(const ffi::Tensor& model, DLDevice device) {
  if (device.device_type != kDLROCM) {
    return ffi::Tensor::FromNDAlloc(HostMemory(), model.shape(), model.dtype(), device);
  }
  void* data = pool::TryAllocateDirectly(device.device_id, BytesOf(model));
  if (data == nullptr) pool::FailOutOfMemory(device.device_id, BytesOf(model));
  return ffi::Tensor::FromNDAlloc(GpuMemory{{data}}, model.shape(), model.dtype(), device);
}

void QueueCopy(const ffi::Tensor& from, const ffi::Tensor& to, void* stream) {
  if (BytesOf(from) == 0 || AddressOf(from) == AddressOf(to)) return;
  if (!OnGpu(from) && !OnGpu(to)) {
    std::memcpy(AddressOf(to), AddressOf(from), BytesOf(from));
    return;
  }
  TVM_MIOPEN_CALL_RUNTIME(hipMemcpyAsync, AddressOf(to), AddressOf(from), BytesOf(from),
                          rocm::CopyKindOf(OnGpu(from), OnGpu(to)), stream);
}

bool AllAgree(const Tensors& a, const Tensors& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), Agree);
}

std::string Describe(const ffi::Tensor& tensor) {
  const ffi::ShapeView shape = tensor.shape();
  return Text(tensor.dtype(), " [", Join(shape.begin(), shape.end(), ", "), "]");
}

}  // namespace tvm_miopen::session
