#include "core/rocm/device.h"

#include <atomic>
#include <cstring>

#include "core/memory/pool.h"
#include "core/rocm/stream_api.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

std::atomic<size_t> device_bytes_held{0};

}  // namespace

int DeviceCount() {
  int count = 0;
  TVM_MIOPEN_CALL_HIP(hipGetDeviceCount, &count);
  return count;
}

int CurrentDevice() {
  int device = 0;
  TVM_MIOPEN_CALL_HIP(hipGetDevice, &device);
  return device;
}

GpuModel ModelOf(int device) {
  hip::DeviceProperties properties{};
  hip::DevicePropertiesLayout layout = hip::kPropertiesOfRocm6;
  if (hip::Api().hipGetDevicePropertiesR0600) {
    TVM_MIOPEN_CALL_HIP(hipGetDevicePropertiesR0600, &properties, device);
  } else {
    layout = hip::kPropertiesOfRocm5;
    TVM_MIOPEN_CALL_HIP(hipGetDeviceProperties, &properties, device);
  }
  GpuModel model{properties.bytes + layout.architecture};
  std::memcpy(&model.compute_units, properties.bytes + layout.compute_units, sizeof(uint32_t));
  return model;
}

std::string DescribeDevices() {
  std::string text;
  for (int device = 0; device < DeviceCount(); ++device) {
    text += Text(device ? ", " : "", "rocm:", device, " is a ",
                 WithoutFeatures(ModelOf(device).architecture));
  }
  return text;
}

void NoteChoiceOfGpu(int device) {
  static std::atomic<bool> noted{false};
  if (noted.exchange(true)) return;
  const std::string chosen = WithoutFeatures(ModelOf(device).architecture);
  for (int other = 0; other < DeviceCount(); ++other) {
    if (WithoutFeatures(ModelOf(other).architecture) == chosen) continue;
    Notify("running on rocm:", device, ", a ", chosen, ". This machine has several kinds of GPU (",
           DescribeDevices(), "); HIP_VISIBLE_DEVICES chooses among them.");
    return;
  }
}

bool IsCapturing(void* stream) {
  if (!stream) return false;  // HIP cannot capture the null stream.
  auto status = hip::CaptureStatus::kNone;
  TVM_MIOPEN_CALL_HIP(hipStreamIsCapturing, stream, &status);
  return status != hip::CaptureStatus::kNone;
}

void RequireNotCapturing(void* stream) {
  if (!IsCapturing(stream)) return;
  Fail("A first call cannot be captured in a HIP graph. Warm up before the capture: run the ",
       "model once with these shapes, on this thread and stream (tvm_miopen_fix.warm_up).");
}

bool IsPerThread(void* stream) {
  return reinterpret_cast<uintptr_t>(stream) == hip::kStreamPerThread;
}

DeviceScope::DeviceScope(int device) : device_(device), previous_(CurrentDevice()) {
  if (device == previous_) return;
  if (const int count = DeviceCount(); device < 0 || device >= count) {
    Refuse("There is no rocm:", device, "; this process sees ", count, " GPU(s).");
  }
  TVM_MIOPEN_CALL_HIP(hipSetDevice, device);
}

// NOLINTNEXTLINE(bugprone-exception-escape): Api() cannot throw once it has worked.
DeviceScope::~DeviceScope() {
  if (device_ != previous_) hip::Api().hipSetDevice(previous_);
}

MemoryInfo QueryMemory() {
  MemoryInfo memory;
  hip::Check("hipMemGetInfo", hip::StreamApi().hipMemGetInfo(&memory.available, &memory.total));
  return memory;
}

void FreeDeviceMemory::operator()(void* data) const {
  hip::Api().hipFree(data);
  device_bytes_held -= bytes;
}

DeviceMemory TryAllocate(size_t bytes) {
  void* data = pool::TryAllocateDirectly(CurrentDevice(), bytes);
  if (data == nullptr) return nullptr;
  device_bytes_held += bytes;
  return DeviceMemory(data, FreeDeviceMemory{bytes});
}

size_t DeviceBytesHeld() { return device_bytes_held; }

}  // namespace tvm_miopen
