// rocBLAS aborts the process on a GPU that it has no kernels for, so this looks first.
#ifndef TVM_MIOPEN_CORE_ROCBLAS_KERNELS_H_
#define TVM_MIOPEN_CORE_ROCBLAS_KERNELS_H_

#include <filesystem>
#include <optional>

#include "core/rocm/hazards.h"

#pragma GCC visibility push(default)
namespace tvm_miopen {

// The rocBLAS that MIOpen uses. Empty if it has none.
std::filesystem::path RocblasFile();

// Nothing is reported for a rocBLAS whose kernels are not where the known builds keep them.
std::optional<Hazard> MissingRocblasKernels(int device);

// Throws it. Once a device has passed, this costs little.
void RequireRocblasKernels(int device);

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_ROCBLAS_KERNELS_H_
