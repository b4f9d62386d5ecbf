#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "capture.h"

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

size_t BytesFrom(const void* pointer) {
  const Allocation& allocation = *Containing(pointer);
  return allocation.address + allocation.bytes - static_cast<const char*>(pointer);
}

CopyOperand FindCopyOperand(const void* pointer, size_t bytes, bool must_be_allocated) {
  if (const Allocation* allocation = Containing(pointer)) {
    return {Within(*allocation, pointer, bytes, "a copy"),
            allocation->device == kPinnedHost ? Place::kPinnedHost : Place::kDevice};
  }
  if (must_be_allocated) {
    throw Failure{hipErrorInvalidValue, "a copy was given host or freed memory as device memory"};
  }
  return {static_cast<char*>(const_cast<void*>(pointer)), Place::kHost};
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
    RefuseUnlessModeAllows("hipMalloc");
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
  return Call([&] {
    *pointer = nullptr;
    RefuseUnlessModeAllows("hipHostMalloc");
    *pointer = Allocate(bytes, kPinnedHost);
    TheMachine().counters.pinned_bytes_in_use += static_cast<int64_t>(bytes);
  });
}

hipError_t hipFree(void* pointer) {
  return Call([&] {
    if (!pointer) return;
    RefuseUnlessModeAllows("hipFree");
    const Allocation* allocation = Containing(pointer);
    if (!allocation || allocation->address != pointer) {
      throw Failure{hipErrorInvalidValue, "hipFree of memory that is not allocated"};
    }
    if (allocation->device == kPinnedHost) {
      for (int device = 0; device < TheMachine().device_count; ++device) WaitForDevice(device);
      TheMachine().counters.pinned_bytes_in_use -= static_cast<int64_t>(allocation->bytes);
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
