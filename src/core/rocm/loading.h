// Opens HIP from the first of RocmPlaces that has it, and the MIOpen that belongs to that HIP.
#ifndef TVM_MIOPEN_CORE_LOADING_H_
#define TVM_MIOPEN_CORE_LOADING_H_

#include <filesystem>

#include "core/rocm/library.h"
#include "core/rocm/places.h"

#pragma GCC visibility push(default)
namespace tvm_miopen {

struct OpenedHip {
  RocmLibrary library;
  RocmSource source;
};

// Both throw if the library is missing or does not load.
OpenedHip OpenHip(const std::filesystem::path& system_root = "/");
RocmLibrary OpenMiopen();

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_LOADING_H_
