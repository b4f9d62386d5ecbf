// Compiles only if what the ROCm runtime declares agrees with ROCm's own headers.
#include <type_traits>

#include "core/rocm/rocblas_api.h"
#include "runtime/common/hip.h"

// These come last, because they rename some functions with macros.
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

namespace {

// Ours name handles and enumerations differently, so types agree when they are passed alike.
template <typename Ours, typename Theirs>
constexpr bool kPassedAlike =
    sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
    std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;

template <typename Signature>
struct Declared;

template <typename Result, typename... Parameters>
struct Declared<Result(Parameters...)> {
  template <typename TheirResult, typename... TheirParameters>
  static constexpr bool Matches(TheirResult (*)(TheirParameters...)) {
    return kPassedAlike<Result, TheirResult> && (kPassedAlike<Parameters, TheirParameters> && ...);
  }
};

}  // namespace

#define CHECK_FUNCTION(name, ...) static_assert(Declared<__VA_ARGS__>::Matches(::name), #name);
#define CHECK_VALUE(ours, theirs) static_assert(static_cast<int>(ours) == (theirs))
#define CHECK_ATTRIBUTE(name) CHECK_VALUE(Attribute::k##name, hipDeviceAttribute##name)

namespace tvm_miopen::hip {
TVM_MIOPEN_STREAM_FUNCTIONS(CHECK_FUNCTION)
CHECK_VALUE(CaptureMode::kThreadLocal, hipStreamCaptureModeThreadLocal);
CHECK_VALUE(CaptureMode::kRelaxed, hipStreamCaptureModeRelaxed);
#define CHECK_FIELD(ours, theirs) \
  static_assert(offsetof(KernelLaunch, ours) == offsetof(hipKernelNodeParams, theirs))
static_assert(sizeof(KernelLaunch) == sizeof(hipKernelNodeParams));
CHECK_FIELD(block, blockDim);
CHECK_FIELD(extra, extra);
CHECK_FIELD(function, func);
CHECK_FIELD(grid, gridDim);
CHECK_FIELD(parameters, kernelParams);
CHECK_FIELD(shared_bytes, sharedMemBytes);
CHECK_VALUE(StreamKind::kBlocking, hipStreamDefault);
CHECK_VALUE(StreamKind::kNonBlocking, hipStreamNonBlocking);
}  // namespace tvm_miopen::hip

namespace tvm_miopen::rocm {
TVM_MIOPEN_RUNTIME_FUNCTIONS(CHECK_FUNCTION)
CHECK_VALUE(CopyKind::kHostToDevice, hipMemcpyHostToDevice);
CHECK_VALUE(CopyKind::kDeviceToHost, hipMemcpyDeviceToHost);
CHECK_VALUE(CopyKind::kDeviceToDevice, hipMemcpyDeviceToDevice);
CHECK_ATTRIBUTE(ClockRate);
CHECK_ATTRIBUTE(L2CacheSize);
CHECK_ATTRIBUTE(ComputeCapabilityMajor);
CHECK_ATTRIBUTE(ComputeCapabilityMinor);
CHECK_ATTRIBUTE(MaxBlockDimX);
CHECK_ATTRIBUTE(MaxBlockDimY);
CHECK_ATTRIBUTE(MaxBlockDimZ);
CHECK_ATTRIBUTE(MaxThreadsPerBlock);
CHECK_ATTRIBUTE(MultiprocessorCount);
CHECK_ATTRIBUTE(MaxRegistersPerBlock);
CHECK_ATTRIBUTE(MaxSharedMemoryPerBlock);
CHECK_ATTRIBUTE(WarpSize);
}  // namespace tvm_miopen::rocm

namespace tvm_miopen::rocblas {
TVM_MIOPEN_ROCBLAS_FUNCTIONS(CHECK_FUNCTION)
CHECK_VALUE(Status::kSuccess, rocblas_status_success);
CHECK_VALUE(Status::kOutOfMemory, rocblas_status_memory_error);
CHECK_VALUE(Operation::kNone, rocblas_operation_none);
CHECK_VALUE(Operation::kTranspose, rocblas_operation_transpose);
CHECK_VALUE(DataType::kHalf, rocblas_datatype_f16_r);
CHECK_VALUE(DataType::kFloat, rocblas_datatype_f32_r);
CHECK_VALUE(DataType::kBFloat16, rocblas_datatype_bf16_r);
CHECK_VALUE(Algorithm::kStandard, rocblas_gemm_algo_standard);
CHECK_VALUE(Atomics::kNotAllowed, rocblas_atomics_not_allowed);
}  // namespace tvm_miopen::rocblas
