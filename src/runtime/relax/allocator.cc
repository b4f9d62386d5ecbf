// Gives TVM's virtual machines our pool in the place of TVM's, which knows nothing of streams and
// keeps a block of every size that it has ever seen.
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/runtime/memory/memory_manager.h>

#include "core/memory/pool.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen {
namespace {

namespace memory = tvm::runtime::memory;

class PoolAllocator final : public memory::Allocator {
 public:
  explicit PoolAllocator(int device) : Allocator(memory::kPooled), device_(device) {}

  using Allocator::Alloc;
  memory::Buffer Alloc(DLDevice device, size_t bytes, size_t /*alignment*/,
                       DLDataType /*type_hint*/) override {
    void* stream = TVMFFIEnvGetStream(kDLROCM, device_);
    void* data = UsingRocm([&] { return pool::Allocate(device_, stream, bytes); });
    return {data, bytes, device, memory::kPooled};
  }

  void Free(const memory::Buffer& buffer) override { pool::Free(buffer.data); }

  void Clear() override {
    UsingRocm([&] { pool::Trim(device_); });
  }

  size_t UsedMemory() const override { return pool::BytesHeld(device_); }

 private:
  const int device_;
};

// TVM asks once for each device and type, and owns the answer. Null keeps its own allocator.
void* MakeAllocator(DLDevice device, int type) {
  if (device.device_type != kDLROCM || type != memory::kPooled) return nullptr;
  return static_cast<memory::Allocator*>(new PoolAllocator(device.device_id));
}

TVM_FFI_STATIC_INIT_BLOCK() {
  // The name ends in the kind of device, which TVM leaves empty for all but OpenCL and Vulkan.
  RegisterIfAbsent("DeviceAllocator.", tvm::ffi::Function::FromTyped(MakeAllocator));
}

}  // namespace
}  // namespace tvm_miopen
