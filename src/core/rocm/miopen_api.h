// The part of MIOpen that the core calls. tests/core/declarations.cc holds it against the real
// header.
#ifndef TVM_MIOPEN_CORE_MIOPEN_API_H_
#define TVM_MIOPEN_CORE_MIOPEN_API_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "core/rocm/loading.h"

namespace tvm_miopen::miopen {

struct Handle;
struct Tensor;
struct Convolution;
struct Problem;
struct FindOptions;
struct Solution;

enum class Status {
  kSuccess = 0,
  kBadParameter = 3,
  kAllocationFailed = 4,
  kNotImplemented = 6,
  kUnsupported = 8,
};
enum class DataType { kHalf = 0, kFloat = 1, kInt32 = 2, kInt8 = 3, kBFloat16 = 5 };
enum class Layout { kNdhwc = 8 };
enum class ConvolutionMode { kPlain = 0, kTransposed = 1 };
enum class ConvolutionAttribute { kFp16AsBfloat16 = 0, kDeterministic = 1 };
enum class FindMode { kNormal = 1, kFast = 2, kHybrid = 3 };
enum class Algorithm { kGemm = 0, kDirect = 1, kFft = 2, kWinograd = 3, kImplicitGemm = 5 };
enum class Direction { kForward = 0, kBackward = 1 };
enum class TensorId { kX = 1, kW = 2, kY = 3 };
enum class SoftmaxAlgorithm { kAccurate = 1, kLog = 2 };
enum class SoftmaxMode { kChannel = 1 };

struct AlgorithmResult {
  Algorithm algorithm;
  float time;
  size_t memory;
};

struct SolverEstimate {
  float time;
  size_t workspace_size;
  uint64_t solution_id;
  Algorithm algorithm;
};

struct TensorArgument {
  TensorId id;
  Tensor** descriptor;
  void* buffer;
};

// clang-format off
#define TVM_MIOPEN_FUNCTIONS(REQUIRED, OPTIONAL)                                                   \
  REQUIRED(miopenGetVersion, Status(size_t*, size_t*, size_t*))                                    \
  REQUIRED(miopenGetErrorString, const char*(Status))                                              \
  REQUIRED(miopenCreateWithStream, Status(Handle**, void*))                                        \
  REQUIRED(miopenSetStream, Status(Handle*, void*))                                                \
  REQUIRED(miopenDestroy, Status(Handle*))                                                         \
  REQUIRED(miopenCreateTensorDescriptor, Status(Tensor**))                                         \
  REQUIRED(miopenSetTensorDescriptor, Status(Tensor*, DataType, int, const int*, const int*))      \
  REQUIRED(miopenSetNdTensorDescriptorWithLayout,                                                  \
    Status(Tensor*, DataType, Layout, const int*, int))                                            \
  REQUIRED(miopenDestroyTensorDescriptor, Status(Tensor*))                                         \
  REQUIRED(miopenCreateConvolutionDescriptor, Status(Convolution**))                               \
  REQUIRED(miopenInitConvolutionNdDescriptor,                                                      \
    Status(Convolution*, int, const int*, const int*, const int*, ConvolutionMode))                \
  REQUIRED(miopenSetConvolutionGroupCount, Status(Convolution*, int))                              \
  REQUIRED(miopenSetTransposeConvNdOutputPadding, Status(Convolution*, int, const int*))           \
  REQUIRED(miopenSetConvolutionAttribute, Status(Convolution*, ConvolutionAttribute, int))         \
  REQUIRED(miopenDestroyConvolutionDescriptor, Status(Convolution*))                               \
  REQUIRED(miopenConvolutionForwardGetWorkSpaceSize,                                               \
    Status(Handle*, Tensor*, Tensor*, Convolution*, Tensor*, size_t*))                             \
  REQUIRED(miopenConvolutionForwardGetSolution,                                                    \
    Status(Handle*, Tensor*, Tensor*, Convolution*, Tensor*, size_t, size_t*, SolverEstimate*))    \
  REQUIRED(miopenConvolutionForwardImmediate,                                                      \
    Status(Handle*, Tensor*, const void*, Tensor*, const void*, Convolution*, Tensor*, void*,      \
           void*, size_t, uint64_t))                                                               \
  REQUIRED(miopenFindConvolutionForwardAlgorithm,                                                  \
    Status(Handle*, Tensor*, const void*, Tensor*, const void*, Convolution*, Tensor*, void*, int, \
           int*, AlgorithmResult*, void*, size_t, bool))                                           \
  REQUIRED(miopenCreateConvProblem, Status(Problem**, Convolution*, Direction))                    \
  REQUIRED(miopenSetProblemTensorDescriptor, Status(Problem*, TensorId, Tensor*))                  \
  REQUIRED(miopenDestroyProblem, Status(Problem*))                                                 \
  REQUIRED(miopenCreateFindOptions, Status(FindOptions**))                                         \
  REQUIRED(miopenSetFindOptionPreallocatedTensor, Status(FindOptions*, TensorId, void*))           \
  REQUIRED(miopenSetFindOptionPreallocatedWorkspace, Status(FindOptions*, void*, size_t))          \
  REQUIRED(miopenDestroyFindOptions, Status(FindOptions*))                                         \
  REQUIRED(miopenFindSolutions,                                                                    \
    Status(Handle*, Problem*, FindOptions*, Solution**, size_t*, size_t))                          \
  REQUIRED(miopenGetSolutionWorkspaceSize, Status(Solution*, size_t*))                             \
  REQUIRED(miopenGetSolutionTime, Status(Solution*, float*))                                       \
  REQUIRED(miopenGetSolutionSolverId, Status(Solution*, uint64_t*))                                \
  REQUIRED(miopenGetSolverIdConvAlgorithm, Status(uint64_t, Algorithm*))                           \
  REQUIRED(miopenGetSolutionSize, Status(Solution*, size_t*))                                      \
  REQUIRED(miopenSaveSolution, Status(Solution*, char*))                                           \
  REQUIRED(miopenLoadSolution, Status(Solution**, const char*, size_t))                            \
  REQUIRED(miopenRunSolution,                                                                      \
    Status(Handle*, Solution*, size_t, const TensorArgument*, void*, size_t))                      \
  REQUIRED(miopenDestroySolution, Status(Solution*))                                               \
  REQUIRED(miopenSoftmaxForward_V2,                                                                \
    Status(Handle*, const void*, Tensor*, const void*, const void*, Tensor*, void*,                \
           SoftmaxAlgorithm, SoftmaxMode))                                                         \
  OPTIONAL(miopenSetConvolutionFindMode, Status(Convolution*, FindMode))
// clang-format on

struct Functions {
  RocmLibrary library = OpenMiopen();
  TVM_MIOPEN_FUNCTIONS(TVM_MIOPEN_REQUIRED, TVM_MIOPEN_OPTIONAL)
};

// Opens MIOpen at the first call, and throws if it is not there.
const Functions& Api();

// Such as "3.4.0-1234567". Releases share version numbers, so the library's size follows it.
std::string Build();

// A sentence, after a space, that names the MIOPEN_DEBUG_* variables which are set. Empty for none.
std::string DebugVariablesHint();

[[noreturn]] void ThrowStatus(const char* function, Status status);

inline void Check(const char* function, Status status) {
  if (status != Status::kSuccess) ThrowStatus(function, status);
}

// Calls a function of MIOpen, and throws an error that names it if it fails.
#define TVM_MIOPEN_CALL(function, ...) \
  ::tvm_miopen::miopen::Check(#function, ::tvm_miopen::miopen::Api().function(__VA_ARGS__))

struct Destroy {
  void operator()(Handle* object) const { Api().miopenDestroy(object); }
  void operator()(Tensor* object) const { Api().miopenDestroyTensorDescriptor(object); }
  void operator()(Convolution* object) const { Api().miopenDestroyConvolutionDescriptor(object); }
  void operator()(Problem* object) const { Api().miopenDestroyProblem(object); }
  void operator()(FindOptions* object) const { Api().miopenDestroyFindOptions(object); }
  void operator()(Solution* object) const { Api().miopenDestroySolution(object); }
};

template <typename Object>
using Owned = std::unique_ptr<Object, Destroy>;

}  // namespace tvm_miopen::miopen

#endif  // TVM_MIOPEN_CORE_MIOPEN_API_H_
