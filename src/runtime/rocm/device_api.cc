// TVM's ROCm device: memory, copies, streams and attributes.
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/runtime/device_api.h>

#include <cstring>

#include "attributes.h"
#include "core/faults/flags.h"
#include "core/matmul/handles.h"
#include "core/memory/pool.h"
#include "core/support/messages.h"
#include "runtime/common/hip.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen::rocm {
namespace {

namespace ffi = tvm::ffi;
using tvm::Device;

bool IsGpu(Device device) { return device.device_type == kDLROCM; }

void* CurrentStream(Device device) { return TVMFFIEnvGetStream(kDLROCM, device.device_id); }

void Synchronize(Device device, void* stream) {
  const DeviceScope scope(device.device_id);
  const BetweenCaptures on_null_stream(stream == nullptr);
  TVM_MIOPEN_CALL_RUNTIME(hipStreamSynchronize, stream);
  RaiseFault(device.device_id, stream);
}

void Copy(const void* from, Device source, void* to, Device destination, size_t bytes,
          void* stream) {
  const DeviceScope scope((IsGpu(source) ? source : destination).device_id);
  if (IsGpu(source) && IsGpu(destination) && source.device_id != destination.device_id) {
    TVM_MIOPEN_CALL_RUNTIME(hipMemcpyPeerAsync, to, destination.device_id, from, source.device_id,
                            bytes, stream);
    return;
  }
  const CopyKind kind = CopyKindOf(IsGpu(source), IsGpu(destination));
  TVM_MIOPEN_CALL_RUNTIME(hipMemcpyAsync, to, from, bytes, kind, stream);
}

// For a copy that the host does not wait for.
void NoteCopy(const void* from, const void* to, void* stream) {
  pool::NoteUse(from, stream);
  pool::NoteUse(to, stream);
}

// TVM names no stream for most copies, and does not always wait for them. They must follow the
// kernels on the current stream, and be complete before anything off that stream can look.
void CopyInOrder(const void* from, Device source, void* to, Device destination, size_t bytes) {
  const Device owner = IsGpu(source) ? source : destination;
  const bool within_one_gpu =
      IsGpu(source) && IsGpu(destination) && source.device_id == destination.device_id;
  if (IsGpu(source) && IsGpu(destination) && !within_one_gpu) {
    Synchronize(destination, CurrentStream(destination));
  }
  Copy(from, source, to, destination, bytes, CurrentStream(owner));
  if (within_one_gpu) return NoteCopy(from, to, CurrentStream(owner));
  Synchronize(owner, CurrentStream(owner));
}

class RocmDeviceApi final : public tvm::runtime::DeviceAPI {
 public:
  // Never destroyed: threads and tensors may outlive the static destructors.
  static RocmDeviceApi* Global() {
    static auto* const api = new RocmDeviceApi();
    return api;
  }

  void SetDevice(Device device) override {
    if (!IsGpu(device)) return;
    UsingRocm([&] {
      {
        const DeviceScope explains_a_missing_device(device.device_id);
      }
      TVM_MIOPEN_CALL_HIP(hipSetDevice, device.device_id);
    });
  }

  void GetAttr(Device device, tvm::runtime::DeviceAttrKind kind, ffi::Any* value) override {
    *value = DeviceAttribute(device.device_id, kind);
  }

  // HIP aligns to 256 bytes, more than TVM ever asks for.
  void* AllocDataSpace(Device device, size_t bytes, size_t /*alignment*/,
                       DLDataType /*type_hint*/) override {
    return UsingRocm([&] {
      void* memory = nullptr;
      if (IsGpu(device)) {
        const DeviceScope scope(device.device_id);
        memory = pool::TryAllocateDirectly(device.device_id, bytes);
        if (memory == nullptr) pool::FailOutOfMemory(device.device_id, bytes);
      } else {
        TVM_MIOPEN_CALL_RUNTIME(hipHostMalloc, &memory, bytes, 0);
      }
      return memory;
    });
  }

  void FreeDataSpace(Device device, void* memory) override {
    ReleaseQuietly([&] {
      if (IsGpu(device)) {
        const DeviceScope scope(device.device_id);
        hip::Api().hipFree(memory);
      } else {
        Runtime().hipHostFree(memory);
      }
    });
  }

  // A stream made without flags takes turns with the null stream, which TVM's own code counts on.
  TVMStreamHandle CreateStream(Device device) override {
    return UsingDevice(device.device_id, [&] {
      void* stream = nullptr;
      TVM_MIOPEN_CALL_RUNTIME(hipStreamCreate, &stream);
      return stream;
    });
  }

  void FreeStream(Device device, TVMStreamHandle stream) override {
    if (CurrentStream(device) == stream) SetStream(device, nullptr);
    UsingDevice(device.device_id, [&] {
      pool::ForgetStream(device.device_id, stream);
      ReleaseRocblasHandle(device.device_id, stream);
      FreeFlagsOf(stream);
      TVM_MIOPEN_CALL_RUNTIME(hipStreamDestroy, stream);
    });
  }

  void StreamSync(Device device, TVMStreamHandle stream) override {
    UsingRocm([&] {
      if (!IsGpu(device)) return;
      // With no stream named, the caller means its own work, which may be on another's stream.
      if (!stream && CurrentStream(device)) Synchronize(device, CurrentStream(device));
      Synchronize(device, stream);
    });
  }

  void SyncStreamFromTo(Device device, TVMStreamHandle first, TVMStreamHandle second) override {
    UsingDevice(device.device_id, [&] { OrderStreams(first, second); });
  }

  void* AllocWorkspace(Device device, size_t bytes, DLDataType /*type_hint*/) override {
    if (!IsGpu(device)) return AllocDataSpace(device, bytes, 0, {});
    return UsingRocm(
        [&] { return pool::Allocate(device.device_id, CurrentStream(device), bytes); });
  }

  void FreeWorkspace(Device device, void* memory) override {
    if (!IsGpu(device)) return FreeDataSpace(device, memory);
    pool::Free(memory);
  }

  bool SupportsDevicePointerArithmeticsOnHost() override { return true; }

 protected:
  void CopyDataFromTo(const void* from, size_t from_offset, void* to, size_t to_offset,
                      size_t bytes, Device source, Device destination, DLDataType /*type_hint*/,
                      TVMStreamHandle stream) override {
    if (bytes == 0) return;
    from = static_cast<const char*>(from) + from_offset;
    to = static_cast<char*>(to) + to_offset;
    UsingRocm([&] {
      if (!IsGpu(source) && !IsGpu(destination)) {
        std::memmove(to, from, bytes);
      } else if (stream != nullptr) {
        Copy(from, source, to, destination, bytes, stream);
        NoteCopy(from, to, stream);
      } else {
        CopyInOrder(from, source, to, destination, bytes);
      }
    });
  }
};

TVM_FFI_STATIC_INIT_BLOCK() {
  const auto api = ffi::Function::FromTyped(
      []() -> void* { return static_cast<tvm::runtime::DeviceAPI*>(RocmDeviceApi::Global()); });
  RegisterIfAbsent("device_api.rocm", api);
  RegisterIfAbsent("device_api.rocm_host", api);
  RegisterIfAbsent("tvm_miopen_fix.rocm.device_api", api);  // To tell ours from TVM's.
  RegisterIfAbsent("tvm_miopen_fix.rocm.assume_thread_limit",
                   ffi::Function::FromTyped(AssumeThreadLimit));
}

}  // namespace
}  // namespace tvm_miopen::rocm
