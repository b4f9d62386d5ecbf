// The part of HIP that the core calls. tests/core/declarations.cc holds it against the real
// headers.
#ifndef TVM_MIOPEN_CORE_HIP_API_H_
#define TVM_MIOPEN_CORE_HIP_API_H_

#include <cstddef>
#include <cstdint>

#include "core/rocm/loading.h"

#pragma GCC visibility push(default)
namespace tvm_miopen::hip {

enum class Status { kSuccess = 0, kOutOfMemory = 2 };
enum class CopyKind { kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3 };
enum class CaptureStatus { kNone = 0 };
constexpr uintptr_t kStreamPerThread = 2;

// hipDeviceProp_t changed in ROCm 6. The core reads two of its fields.
struct DevicePropertiesLayout {
  size_t compute_units;
  size_t architecture;
};
constexpr DevicePropertiesLayout kPropertiesOfRocm5{336, 396};
constexpr DevicePropertiesLayout kPropertiesOfRocm6{388, 1160};
struct alignas(8) DeviceProperties {
  char bytes[2048];
};

// clang-format off
#define TVM_MIOPEN_HIP_FUNCTIONS(REQUIRED, OPTIONAL)               \
  REQUIRED(hipGetErrorString, const char*(Status))                 \
  REQUIRED(hipGetLastError, Status())                              \
  REQUIRED(hipGetDeviceCount, Status(int*))                        \
  REQUIRED(hipGetDevice, Status(int*))                             \
  REQUIRED(hipSetDevice, Status(int))                              \
  REQUIRED(hipDeviceSynchronize, Status())                         \
  REQUIRED(hipMalloc, Status(void**, size_t))                      \
  REQUIRED(hipFree, Status(void*))                                 \
  REQUIRED(hipMemsetAsync, Status(void*, int, size_t, void*))      \
  REQUIRED(hipMemcpyWithStream,                                    \
    Status(void*, const void*, size_t, CopyKind, void*))           \
  REQUIRED(hipStreamIsCapturing, Status(void*, CaptureStatus*))    \
  OPTIONAL(hipGetDeviceProperties, Status(DeviceProperties*, int)) \
  OPTIONAL(hipGetDevicePropertiesR0600, Status(DeviceProperties*, int))
// clang-format on

struct Functions {
  RocmLibrary library = OpenHip().library;
  TVM_MIOPEN_HIP_FUNCTIONS(TVM_MIOPEN_REQUIRED, TVM_MIOPEN_OPTIONAL)
};

// Opens HIP at the first call, and throws if it is not there.
const Functions& Api();

[[noreturn]] void ThrowStatus(const char* function, Status status);

inline void Check(const char* function, Status status) {
  if (status != Status::kSuccess) ThrowStatus(function, status);
}

}  // namespace tvm_miopen::hip
#pragma GCC visibility pop

// Calls a function of HIP, and throws an error that names it if it fails.
#define TVM_MIOPEN_CALL_HIP(function, ...) \
  ::tvm_miopen::hip::Check(#function, ::tvm_miopen::hip::Api().function(__VA_ARGS__))

#endif  // TVM_MIOPEN_CORE_HIP_API_H_
