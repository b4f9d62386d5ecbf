// Packed functions for the benchmarks: a timing loop with no Python in it, and bare MIOpen calls.
#include <hip/hip_runtime_api.h>
#include <miopen/miopen.h>
#include <tvm/runtime/ndarray.h>
#include <tvm/runtime/registry.h>

#include <array>
#include <ctime>
#include <vector>

namespace {

using tvm::runtime::NDArray;
using tvm::runtime::PackedFunc;
using tvm::runtime::TVMArgs;
using tvm::runtime::TVMRetValue;

void Check(miopenStatus_t status) { CHECK_EQ(status, miopenStatusSuccess); }

// Unlike the wall clock, this stands still while another process has the core.
double ThreadMicroseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e6 + static_cast<double>(now.tv_nsec) / 1e3;
}

// Microseconds per call.
double TimeCalls(int count, const PackedFunc& function) {
  const double start = ThreadMicroseconds();
  for (int call = 0; call < count; ++call) function();
  return (ThreadMicroseconds() - start) / count;
}

// (function, arguments...) -> a function of no arguments
void Bind(TVMArgs args, TVMRetValue* result) {
  std::vector<TVMRetValue> keep_alive(args.size());
  for (int index = 0; index < args.size(); ++index) keep_alive[index] = args[index];
  const PackedFunc function = args[0];
  const std::vector<TVMValue> values(args.values + 1, args.values + args.size());
  const std::vector<int> codes(args.type_codes + 1, args.type_codes + args.size());
  *result = PackedFunc([function, values, codes, keep_alive](TVMArgs, TVMRetValue* out) {
    function.CallPacked(TVMArgs(values.data(), codes.data(), static_cast<int>(codes.size())), out);
  });
}

// (functions...) -> a function that calls them in turn
void Sequence(TVMArgs args, TVMRetValue* result) {
  std::vector<PackedFunc> functions(args.size());
  for (int index = 0; index < args.size(); ++index) functions[index] = args[index];
  *result = PackedFunc([functions](TVMArgs, TVMRetValue*) {
    for (const PackedFunc& function : functions) function();
  });
}

miopenHandle_t NewHandle() {
  miopenHandle_t handle = nullptr;
  Check(miopenCreate(&handle));
  return handle;
}

// The cheapest call that MIOpen has for a 2-D convolution, with all else prepared and never freed.
PackedFunc BareConvolution(int pad, int stride, int dilation, const NDArray& x, const NDArray& w,
                           const NDArray& y) {
  static miopenHandle_t handle = NewHandle();
  miopenConvolutionDescriptor_t convolution = nullptr;
  Check(miopenCreateConvolutionDescriptor(&convolution));
  Check(miopenInitConvolutionDescriptor(convolution, miopenConvolution, pad, pad, stride, stride,
                                        dilation, dilation));
  miopenProblem_t problem = nullptr;
  Check(miopenCreateConvProblem(&problem, convolution, miopenProblemDirectionForward));

  const auto describe = [&](miopenTensorArgumentId_t id, const NDArray& tensor) {
    const std::vector<int> sizes(tensor->shape, tensor->shape + tensor->ndim);
    miopenTensorDescriptor_t descriptor = nullptr;
    Check(miopenCreateTensorDescriptor(&descriptor));
    Check(miopenSetTensorDescriptor(descriptor, miopenFloat, 4, sizes.data(), nullptr));
    Check(miopenSetProblemTensorDescriptor(problem, id, descriptor));
    return miopenTensorArgument_t{id, nullptr, tensor->data};
  };
  const std::array arguments{describe(miopenTensorConvolutionX, x),
                             describe(miopenTensorConvolutionW, w),
                             describe(miopenTensorConvolutionY, y)};

  miopenSolution_t solution = nullptr;
  size_t found = 0;
  Check(miopenFindSolutions(handle, problem, nullptr, &solution, &found, 1));
  size_t bytes = 0;
  Check(miopenGetSolutionWorkspaceSize(solution, &bytes));
  void* workspace = nullptr;
  if (bytes > 0) CHECK_EQ(hipMalloc(&workspace, bytes), hipSuccess);
  return PackedFunc([=, keep_alive = std::array{x, w, y}](TVMArgs, TVMRetValue*) {
    Check(
        miopenRunSolution(handle, solution, arguments.size(), arguments.data(), workspace, bytes));
  });
}

TVM_REGISTER_GLOBAL("bench.time_calls").set_body_typed(TimeCalls);
TVM_REGISTER_GLOBAL("bench.bind").set_body(Bind);
TVM_REGISTER_GLOBAL("bench.sequence").set_body(Sequence);
TVM_REGISTER_GLOBAL("bench.bare_convolution").set_body_typed(BareConvolution);

}  // namespace
