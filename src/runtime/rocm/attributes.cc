#include "attributes.h"

#include <array>
#include <string>

#include "runtime/common/hip.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen::rocm {
namespace {

using Kind = tvm::runtime::DeviceAttrKind;

thread_local int assumed_thread_limit = 0;

int Query(int device, Attribute attribute) {
  int value = 0;
  TVM_MIOPEN_CALL_RUNTIME(hipDeviceGetAttribute, &value, attribute, device);
  return value;
}

std::string QueryText(int device, Attribute attribute) {
  return std::to_string(Query(device, attribute));
}

std::string Name(int device) {
  std::array<char, 256> name{};
  TVM_MIOPEN_CALL_RUNTIME(hipDeviceGetName, name.data(), name.size() - 1, device);
  return name.data();
}

int RuntimeVersion() {
  int version = 0;
  TVM_MIOPEN_CALL_RUNTIME(hipRuntimeGetVersion, &version);
  return version;
}

int DriverVersion() {
  int version = 0;
  TVM_MIOPEN_CALL_RUNTIME(hipDriverGetVersion, &version);
  return version;
}

bool Exists(int device) {
  try {
    const CallScope call;
    return device >= 0 && device < DeviceCount();
  } catch (const Error&) {
    return false;  // Any use of the device will say why.
  }
}

tvm::ffi::Any QueryCurrentDevice(int device, Kind kind) {
  switch (kind) {
    case Kind::kMaxThreadsPerBlock:
      return Query(device, Attribute::kMaxThreadsPerBlock);
    case Kind::kWarpSize:
      return Query(device, Attribute::kWarpSize);
    case Kind::kMaxSharedMemoryPerBlock:
      return Query(device, Attribute::kMaxSharedMemoryPerBlock);
    case Kind::kComputeVersion:
      return QueryText(device, Attribute::kComputeCapabilityMajor) + "." +
             QueryText(device, Attribute::kComputeCapabilityMinor);
    case Kind::kDeviceName:
      return Name(device);
    case Kind::kMaxClockRate:
      return Query(device, Attribute::kClockRate);
    case Kind::kMultiProcessorCount:
      return Query(device, Attribute::kMultiprocessorCount);
    case Kind::kMaxThreadDimensions:
      return "[" + QueryText(device, Attribute::kMaxBlockDimX) + ", " +
             QueryText(device, Attribute::kMaxBlockDimY) + ", " +
             QueryText(device, Attribute::kMaxBlockDimZ) + "]";
    case Kind::kMaxRegistersPerBlock:
      return Query(device, Attribute::kMaxRegistersPerBlock);
    case Kind::kGcnArch:
      return DeviceArchitecture(device);
    case Kind::kApiVersion:
      return RuntimeVersion();
    case Kind::kDriverVersion:
      return std::to_string(DriverVersion());
    case Kind::kL2CacheSizeBytes:
      return Query(device, Attribute::kL2CacheSize);
    case Kind::kTotalGlobalMemory:
      return static_cast<int64_t>(QueryMemory().total);
    case Kind::kAvailableGlobalMemory:
      return static_cast<int64_t>(QueryMemory().available);
    default:
      return nullptr;
  }
}

}  // namespace

void AssumeThreadLimit(int threads) { assumed_thread_limit = threads; }

tvm::ffi::Any DeviceAttribute(int device, Kind kind) {
  if (kind == Kind::kExist) return assumed_thread_limit > 0 || Exists(device) ? 1 : 0;
  if (kind == Kind::kMaxThreadsPerBlock && assumed_thread_limit > 0) return assumed_thread_limit;
  return UsingDevice(device, [&] { return QueryCurrentDevice(device, kind); });
}

}  // namespace tvm_miopen::rocm
