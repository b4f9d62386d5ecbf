// A GPU, its memory and its streams, as far as the core needs them.
#ifndef TVM_MIOPEN_CORE_DEVICE_H_
#define TVM_MIOPEN_CORE_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#pragma GCC visibility push(default)
namespace tvm_miopen {

// GPUs of one model can run each other's plans.
struct GpuModel {
  std::string architecture;  // With its features, such as gfx90a:sramecc+:xnack-.
  uint32_t compute_units = 0;

  bool operator==(const GpuModel& other) const {
    return architecture == other.architecture && compute_units == other.compute_units;
  }
};

// gfx90a, for gfx90a:sramecc+:xnack-.
inline std::string WithoutFeatures(const std::string& architecture) {
  return architecture.substr(0, architecture.find(':'));
}

int DeviceCount();
int CurrentDevice();
GpuModel ModelOf(int device);

// Such as "rocm:0 is a gfx1036, rocm:1 is a gfx1100".
std::string DescribeDevices();

// Says which GPU is in use, once, on a machine with several kinds. The first may be a weak one.
void NoteChoiceOfGpu(int device);

// Whether the work queued on the stream goes into a HIP graph.
bool IsCapturing(void* stream);

// For a first call, which allocates and waits. That would spoil a capture.
void RequireNotCapturing(void* stream);

// hipStreamPerThread is one value for a different stream in each thread.
bool IsPerThread(void* stream);

// Makes a device current, and puts the caller's back afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int device_;
  int previous_;
};

struct MemoryInfo {
  size_t available = 0;
  size_t total = 0;
};

// Of the current device, over all processes.
MemoryInfo QueryMemory();

// Frees through hipFree, which first waits for the work that may still use the memory.
struct FreeDeviceMemory {
  size_t bytes = 0;
  void operator()(void* data) const;
};
using DeviceMemory = std::unique_ptr<void, FreeDeviceMemory>;

// On the current device. Null when it is out of memory.
DeviceMemory TryAllocate(size_t bytes);

inline size_t SizeOf(const DeviceMemory& memory) { return memory ? memory.get_deleter().bytes : 0; }

// The sum over all DeviceMemory.
size_t DeviceBytesHeld();

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_DEVICE_H_
