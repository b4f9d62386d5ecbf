#include "core/softmax/softmax_runner.h"

#include <atomic>
#include <cmath>
#include <utility>

#include "core/context/context_pool.h"
#include "core/conv/descriptors.h"
#include "core/rocm/capture_gate.h"
#include "core/rocm/hip_api.h"
#include "core/support/host_tensor.h"
#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

// Some releases after ROCm 7.2 multiply the old output by a beta of 0, so a NaN there stays. Their
// version numbers do not tell them apart. The output is cleared first, unless a NaN in it has been
// seen to do no harm.
std::atomic<bool> old_output_is_ignored{false};

struct SoftmaxCall {
  const SoftmaxWorkload& workload;
  miopen::Tensor* descriptor;
  const void* x;
  void* y;
};

miopen::Owned<miopen::Tensor> DescribeSoftmax(const SoftmaxWorkload& workload) {
  return DescribeTensor(workload.type, {workload.outer, workload.length, workload.inner, 1},
                        /*channels_last=*/false);
}

void LaunchSoftmax(const Context& context, const SoftmaxCall& call) {
  // ROCm 6.1 looks kernels up by a key that has beta but not the type, and would run float32's on
  // float16. The sign of the zero keeps them apart.
  const float alpha = 1, beta = call.workload.type == miopen::DataType::kHalf ? -0.0F : 0.0F;
  TVM_MIOPEN_CALL(miopenSoftmaxForward_V2, context.handle(), &alpha, call.descriptor, call.x, &beta,
                  call.descriptor, call.y,
                  call.workload.kind == SoftmaxKind::kLog ? miopen::SoftmaxAlgorithm::kLog
                                                          : miopen::SoftmaxAlgorithm::kAccurate,
                  miopen::SoftmaxMode::kChannel);
}

bool MayReadOldOutput(const Context& context) {
  return !old_output_is_ignored.load(std::memory_order_relaxed) && context.settings().check_solvers;
}

void LaunchGuarded(const Context& context, const SoftmaxCall& call) {
  if (MayReadOldOutput(context)) {
    if (call.x == call.y) {
      Fail("This MIOpen's softmax reads its output before it writes it, so it cannot run in ",
           "place. Give it an output of its own, or use ROCm 7.14 or later.");
    }
    const SoftmaxWorkload& workload = call.workload;
    const size_t bytes = ElementBytes(workload.type) * workload.outer * workload.length;
    TVM_MIOPEN_CALL_HIP(hipMemsetAsync, call.y, 0, bytes * workload.inner, context.stream());
  }
  LaunchSoftmax(context, call);
}

// Runs the call with a NaN in its first output. True if that did no harm, and the result stands.
bool SurvivesOldNan(const Context& context, const SoftmaxCall& call) {
  const miopen::DataType type = call.workload.type;
  TVM_MIOPEN_CALL_HIP(hipMemsetAsync, call.y, 0xff, ElementBytes(type), context.stream());
  LaunchSoftmax(context, call);
  if (std::isnan(HostTensor::Download(type, 1, call.y, context.stream())[0])) return false;
  old_output_is_ignored = true;
  return true;
}

// For a call in place, whose output cannot be spoilt.
void TryOldNanOnScratch(const Context& context) {
  const SoftmaxWorkload workload{miopen::DataType::kFloat, SoftmaxKind::kPlain, 1, 2, 1};
  constexpr size_t kBytes = 2 * sizeof(float);
  const DeviceMemory x = TryAllocate(kBytes), y = TryAllocate(kBytes);
  if (!x || !y) Fail("The GPU is out of memory: free some, or use a smaller batch.");
  TVM_MIOPEN_CALL_HIP(hipMemsetAsync, x.get(), 0, kBytes, context.stream());
  SurvivesOldNan(context, {workload, DescribeSoftmax(workload).get(), x.get(), y.get()});
}

void RunColdSoftmax(const Context& context, const SoftmaxCall& call) {
  if (MayReadOldOutput(context)) {
    if (call.x == call.y) {
      TryOldNanOnScratch(context);
    } else if (SurvivesOldNan(context, call)) {
      return;
    }
  }
  LaunchGuarded(context, call);
}

}  // namespace

void RunSoftmax(const SoftmaxWorkload& workload, const void* x, void* y, int device, void* stream) {
  Context* warm = WarmContext(device, stream);
  miopen::Tensor* known = warm ? warm->PlanFor(workload) : nullptr;
  if (known && (x != y || !MayReadOldOutput(*warm))) {
    warm->PinIfCapturing();
    LaunchGuarded(*warm, {workload, known, x, y});
    return;
  }
  const BetweenCaptures may_replace_a_handle;
  Context& context = ColdContext(device, stream);
  auto descriptor = DescribeSoftmax(workload);
  RunColdSoftmax(context, {workload, descriptor.get(), x, y});
  context.Keep(workload, std::move(descriptor));
}

}  // namespace tvm_miopen
