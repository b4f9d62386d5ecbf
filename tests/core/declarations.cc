// Holds the core's own declarations of MIOpen and HIP against the real headers, at compile time.
#include <cstddef>
#include <type_traits>

#include "core/rocm/hip_api.h"
#include "core/rocm/miopen_api.h"

// The real ones come last, because they rename hipGetDeviceProperties by a macro.
// clang-format off
#include <hip/hip_runtime_api.h>
#include <hip/hip_deprecated.h>
#include <miopen/miopen.h>
// clang-format on

namespace {

namespace our_hip = tvm_miopen::hip;
namespace ours = tvm_miopen::miopen;

// Translate<T>::Type is what the core calls the real type T.
template <typename Real>
struct Translate {
  using Type = Real;
};
template <typename Real>
using Translated = typename Translate<Real>::Type;
template <typename Real>
struct Translate<Real*> {
  using Type = Translated<Real>*;
};
template <typename Real>
struct Translate<const Real> {
  using Type = const Translated<Real>;
};
template <typename Result, typename... Parameters>
struct Translate<Result(Parameters...)> {
  using Type = Translated<Result>(Translated<Parameters>...);
};

#define TRANSLATE(Real, Ours) \
  template <>                 \
  struct Translate<Real> {    \
    using Type = Ours;        \
  }
#define SAME_SIZE(Real, Ours) \
  TRANSLATE(Real, Ours);      \
  static_assert(sizeof(Real) == sizeof(Ours))

TRANSLATE(miopenHandle, ours::Handle);
TRANSLATE(miopenTensorDescriptor, ours::Tensor);
TRANSLATE(miopenConvolutionDescriptor, ours::Convolution);
TRANSLATE(miopenProblem, ours::Problem);
TRANSLATE(miopenFindOptions, ours::FindOptions);
TRANSLATE(miopenSolution, ours::Solution);
TRANSLATE(ihipStream_t, void);
TRANSLATE(hipDeviceProp_t, our_hip::DeviceProperties);
SAME_SIZE(miopenStatus_t, ours::Status);
SAME_SIZE(miopenDataType_t, ours::DataType);
SAME_SIZE(miopenTensorLayout_t, ours::Layout);
SAME_SIZE(miopenConvolutionMode_t, ours::ConvolutionMode);
SAME_SIZE(miopenConvolutionAttrib_t, ours::ConvolutionAttribute);
SAME_SIZE(miopenConvolutionFindMode_t, ours::FindMode);
SAME_SIZE(miopenConvAlgorithm_t, ours::Algorithm);
SAME_SIZE(miopenProblemDirection_t, ours::Direction);
SAME_SIZE(miopenTensorArgumentId_t, ours::TensorId);
SAME_SIZE(miopenSoftmaxAlgorithm_t, ours::SoftmaxAlgorithm);
SAME_SIZE(miopenSoftmaxMode_t, ours::SoftmaxMode);
SAME_SIZE(miopenConvAlgoPerf_t, ours::AlgorithmResult);
SAME_SIZE(miopenConvSolution_t, ours::SolverEstimate);
SAME_SIZE(miopenTensorArgument_t, ours::TensorArgument);
SAME_SIZE(hipError_t, our_hip::Status);
SAME_SIZE(hipMemcpyKind, our_hip::CopyKind);
SAME_SIZE(hipStreamCaptureStatus, our_hip::CaptureStatus);

#define SAME_MIOPEN_FUNCTION(name, ...) \
  static_assert(std::is_same_v<Translated<decltype(&::name)>, decltype(ours::Functions::name)>);
TVM_MIOPEN_FUNCTIONS(SAME_MIOPEN_FUNCTION, SAME_MIOPEN_FUNCTION)
#define SAME_HIP_FUNCTION(name, ...) \
  static_assert(std::is_same_v<Translated<decltype(&::name)>, decltype(our_hip::Functions::name)>);
TVM_MIOPEN_HIP_FUNCTIONS(SAME_HIP_FUNCTION, SAME_HIP_FUNCTION)

#define SAME_VALUE(real, name) \
  static_assert(static_cast<int>(real) == static_cast<int>(Translated<decltype(real)>::name))
SAME_VALUE(miopenStatusSuccess, kSuccess);
SAME_VALUE(miopenStatusBadParm, kBadParameter);
SAME_VALUE(miopenStatusAllocFailed, kAllocationFailed);
SAME_VALUE(miopenStatusNotImplemented, kNotImplemented);
SAME_VALUE(miopenStatusUnsupportedOp, kUnsupported);
SAME_VALUE(miopenHalf, kHalf);
SAME_VALUE(miopenFloat, kFloat);
SAME_VALUE(miopenInt32, kInt32);
SAME_VALUE(miopenInt8, kInt8);
SAME_VALUE(miopenBFloat16, kBFloat16);
SAME_VALUE(miopenTensorNDHWC, kNdhwc);
SAME_VALUE(miopenConvolution, kPlain);
SAME_VALUE(miopenTranspose, kTransposed);
SAME_VALUE(MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL, kFp16AsBfloat16);
SAME_VALUE(MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, kDeterministic);
SAME_VALUE(miopenConvolutionFindModeNormal, kNormal);
SAME_VALUE(miopenConvolutionFindModeFast, kFast);
SAME_VALUE(miopenConvolutionFindModeHybrid, kHybrid);
SAME_VALUE(miopenConvolutionAlgoGEMM, kGemm);
SAME_VALUE(miopenConvolutionAlgoDirect, kDirect);
SAME_VALUE(miopenConvolutionAlgoFFT, kFft);
SAME_VALUE(miopenConvolutionAlgoWinograd, kWinograd);
SAME_VALUE(miopenConvolutionAlgoImplicitGEMM, kImplicitGemm);
SAME_VALUE(miopenProblemDirectionForward, kForward);
SAME_VALUE(miopenProblemDirectionBackward, kBackward);
SAME_VALUE(miopenTensorConvolutionX, kX);
SAME_VALUE(miopenTensorConvolutionW, kW);
SAME_VALUE(miopenTensorConvolutionY, kY);
SAME_VALUE(MIOPEN_SOFTMAX_ACCURATE, kAccurate);
SAME_VALUE(MIOPEN_SOFTMAX_LOG, kLog);
SAME_VALUE(MIOPEN_SOFTMAX_MODE_CHANNEL, kChannel);
SAME_VALUE(hipSuccess, kSuccess);
SAME_VALUE(hipErrorOutOfMemory, kOutOfMemory);
SAME_VALUE(hipMemcpyHostToDevice, kHostToDevice);
SAME_VALUE(hipMemcpyDeviceToHost, kDeviceToHost);
SAME_VALUE(hipMemcpyDeviceToDevice, kDeviceToDevice);
SAME_VALUE(hipStreamCaptureStatusNone, kNone);

#define SAME_FIELD(Real, field)                                              \
  static_assert(offsetof(Real, field) == offsetof(Translated<Real>, field)); \
  static_assert(                                                             \
      std::is_same_v<Translated<decltype(Real::field)>, decltype(Translated<Real>::field)>)
SAME_FIELD(miopenConvAlgoPerf_t, time);
SAME_FIELD(miopenConvAlgoPerf_t, memory);
SAME_FIELD(miopenConvSolution_t, time);
SAME_FIELD(miopenConvSolution_t, workspace_size);
SAME_FIELD(miopenConvSolution_t, solution_id);
SAME_FIELD(miopenConvSolution_t, algorithm);
SAME_FIELD(miopenTensorArgument_t, id);
SAME_FIELD(miopenTensorArgument_t, descriptor);
SAME_FIELD(miopenTensorArgument_t, buffer);

template <typename Real>
constexpr bool IsLaidOutAs(our_hip::DevicePropertiesLayout layout) {
  return sizeof(Real) <= sizeof(our_hip::DeviceProperties) &&
         offsetof(Real, multiProcessorCount) == layout.compute_units &&
         offsetof(Real, gcnArchName) == layout.architecture;
}
static_assert(IsLaidOutAs<hipDeviceProp_tR0000>(our_hip::kPropertiesOfRocm5));
static_assert(IsLaidOutAs<hipDeviceProp_tR0600>(our_hip::kPropertiesOfRocm6));

}  // namespace
