#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "queue.h"

namespace hipsim {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr int kPinnedHost = -1;  // As a device number: the host and all devices can use it.

struct Allocation {
  char* address;
  char* backing;
  size_t bytes;
  size_t mapped_bytes;
  int device;
};
using Allocations = std::map<const void*, Allocation>;

int64_t failing_allocation = 0;  // Its place in the count of allocations.

const Allocation* Containing(const void* pointer) {
  const auto& allocations = Immortal<Allocations>();
  auto after = allocations.upper_bound(pointer);
  if (after == allocations.begin()) return nullptr;
  const Allocation& allocation = (--after)->second;
  return pointer < allocation.address + allocation.mapped_bytes ? &allocation : nullptr;
}

char* Within(const Allocation& allocation, const void* pointer, size_t bytes, const char* user) {
  const size_t offset = static_cast<const char*>(pointer) - allocation.address;
  if (offset > allocation.bytes || bytes > allocation.bytes - offset) {
    throw Failure{hipErrorInvalidValue,
                  std::string(user) + " is out of bounds: " + std::to_string(bytes) +
                      " bytes at offset " + std::to_string(offset) + " of an allocation of " +
                      std::to_string(allocation.bytes)};
  }
  return allocation.backing + offset;
}

size_t FreeBytes(int device) {
  size_t bytes = TheMachine().memory_bytes;
  for (const auto& [address, allocation] : Immortal<Allocations>()) {
    if (allocation.device == device) bytes -= allocation.bytes;
  }
  return bytes;
}

// Maps [what the pointer leads to][the bytes][a guard page], or the last two for pinned memory.
void* Allocate(size_t bytes, int device) {
  if (bytes == 0) return nullptr;
  const size_t rounded = (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  const size_t distance = device == kPinnedHost ? 0 : rounded + kPageBytes;
  const size_t mapped_bytes = distance + rounded + kPageBytes;
  auto* address = static_cast<char*>(
      mmap(nullptr, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (address == MAP_FAILED) throw Failure{hipErrorOutOfMemory};
  char* backing = address + distance;
  if (mprotect(backing, rounded, PROT_READ | PROT_WRITE) != 0) {
    munmap(address, mapped_bytes);
    throw Failure{hipErrorOutOfMemory};
  }
  // NaN in every floating-point type, so that reading what was never written shows.
  if (TheMachine().launches_run) std::memset(backing, 0xFF, rounded);
  Immortal<Allocations>()[address] = {address, backing, bytes, mapped_bytes, device};
  return address;
}

char* CopyOperand(const void* pointer, size_t bytes, bool must_be_on_device) {
  if (const Allocation* allocation = Containing(pointer)) {
    return Within(*allocation, pointer, bytes, "a copy");
  }
  if (must_be_on_device) {
    throw Failure{hipErrorInvalidValue, "a copy was given host or freed memory as device memory"};
  }
  return static_cast<char*>(const_cast<void*>(pointer));
}

void EnqueueCopy(void* to, const void* from, size_t bytes, hipMemcpyKind kind, Stream& stream,
                 bool wait) {
  if (bytes == 0) return;
  const bool between_devices = kind == hipMemcpyDeviceToDevice;
  char* target = CopyOperand(to, bytes, between_devices || kind == hipMemcpyHostToDevice);
  const char* source = CopyOperand(from, bytes, between_devices || kind == hipMemcpyDeviceToHost);
  TheMachine().counters.bytes_copied += static_cast<int64_t>(bytes);
  // HIP has read ordinary host memory by the time that it returns.
  std::shared_ptr<std::string> staged;
  if (!wait && !Containing(from)) staged = std::make_shared<std::string>(source, bytes);
  Enqueue(stream, {[=] { std::memmove(target, staged ? staged->data() : source, bytes); },
                   static_cast<int64_t>(bytes / 16)});
  if (wait) WaitForStream(stream);
}

}  // namespace

char* Backing(const void* pointer, size_t bytes, int device, const char* user) {
  const Allocation* allocation = Containing(pointer);
  if (!allocation) {
    throw Failure{hipErrorIllegalAddress, std::string(user) + " was given host or freed memory"};
  }
  if (allocation->device != device && allocation->device != kPinnedHost) {
    throw Failure{hipErrorIllegalAddress,
                  std::string(user) + " runs on device " + std::to_string(device) +
                      " but was given memory of device " + std::to_string(allocation->device)};
  }
  return Within(*allocation, pointer, bytes, user);
}

}  // namespace hipsim

using namespace hipsim;

void hipsim_fail_allocation(int64_t nth) {
  const std::lock_guard lock(TheMachine().mutex);
  failing_allocation = TheMachine().counters.allocations + nth;
}

hipError_t hipMalloc(void** pointer, size_t bytes) {
  return Call([&] {
    *pointer = nullptr;
    RefuseDuringCapture("hipMalloc");
    hipsim_counters_t& counters = TheMachine().counters;
    ++counters.allocations;
    const bool told_to_fail = counters.allocations == failing_allocation;
    if (told_to_fail || bytes > FreeBytes(CurrentDevice())) throw Failure{hipErrorOutOfMemory};
    *pointer = Allocate(bytes, CurrentDevice());
    counters.bytes_in_use += static_cast<int64_t>(bytes);
    counters.peak_bytes = std::max(counters.peak_bytes, counters.bytes_in_use);
  });
}

hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return Call([&] { *pointer = Allocate(bytes, kPinnedHost); });
}

hipError_t hipFree(void* pointer) {
  return Call([&] {
    if (!pointer) return;
    RefuseDuringCapture("hipFree");
    const Allocation* allocation = Containing(pointer);
    if (!allocation || allocation->address != pointer) {
      throw Failure{hipErrorInvalidValue, "hipFree of memory that is not allocated"};
    }
    if (allocation->device == kPinnedHost) {
      for (int device = 0; device < TheMachine().device_count; ++device) WaitForDevice(device);
    } else {
      WaitForDevice(allocation->device);
      TheMachine().counters.bytes_in_use -= static_cast<int64_t>(allocation->bytes);
    }
    munmap(pointer, allocation->mapped_bytes);
    Immortal<Allocations>().erase(pointer);
  });
}

hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }

hipError_t hipMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return Call([&] {
    *free_bytes = FreeBytes(CurrentDevice());
    *total_bytes = TheMachine().memory_bytes;
  });
}

hipError_t hipMemPtrGetInfo(void* pointer, size_t* bytes) {
  return Call([&] {
    const Allocation* allocation = Containing(pointer);
    if (!allocation) throw Failure{hipErrorInvalidValue};
    *bytes = allocation->bytes;
  });
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  return Call([&] {
    *attributes = {};
    const Allocation* allocation = Containing(pointer);
    if (!allocation) return;
    attributes->type = allocation->device == kPinnedHost ? hipMemoryTypeHost : hipMemoryTypeDevice;
    attributes->device = std::max(allocation->device, 0);
    attributes->devicePointer = const_cast<void*>(pointer);
  });
}

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  return Call([&] {
    RefuseDuringCapture("hipMemcpy");
    EnqueueCopy(to, from, bytes, kind, FindStream(stream), /*wait=*/true);
  });
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return hipMemcpyWithStream(to, from, bytes, kind, nullptr);
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return Call([&] { EnqueueCopy(to, from, bytes, kind, FindStream(stream), /*wait=*/false); });
}

hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                              size_t bytes, hipStream_t stream) {
  return Call([&] {
    if (bytes == 0) return;
    Backing(to, bytes, to_device, "a copy");
    Backing(from, bytes, from_device, "a copy");
    EnqueueCopy(to, from, bytes, hipMemcpyDeviceToDevice, FindStream(stream), /*wait=*/false);
  });
}

hipError_t hipMemsetAsync(void* pointer, int value, size_t bytes, hipStream_t handle) {
  return Call([&] {
    if (bytes == 0) return;
    Stream& stream = FindStream(handle);
    char* target = Backing(pointer, bytes, stream.device, "hipMemset");
    if (TheMachine().launches_run) Enqueue(stream, {[=] { std::memset(target, value, bytes); }});
  });
}

hipError_t hipMemset(void* pointer, int value, size_t bytes) {
  return hipMemsetAsync(pointer, value, bytes, nullptr);
}
