#include "core/conv/conv_plan.h"

#include <utility>

namespace tvm_miopen {

ConvPlan::ConvPlan(const ConvWorkload& workload, const Recipe& recipe, CallCounter calls)
    : solver_id_(recipe.solver_id),
      workspace_bytes_(recipe.workspace_bytes),
      transposed_(workload.transposed),
      calls_(std::move(calls)) {
  // A saved solution forgets a named layout. It also forgets the deterministic attribute, which
  // GEMM needs in order to turn rocBLAS's atomics off.
  if (recipe.solution.empty() || NeedsNamedLayout(workload) ||
      (recipe.deterministic && recipe.algorithm == miopen::Algorithm::kGemm)) {
    descriptors_ = std::make_unique<ConvDescriptors>(workload, recipe.deterministic);
    return;
  }
  miopen::Solution* loaded = nullptr;
  TVM_MIOPEN_CALL(miopenLoadSolution, &loaded, recipe.solution.data(), recipe.solution.size());
  solution_.reset(loaded);
}

void ConvPlan::Launch(miopen::Handle* handle, const ConvBuffers& buffers,
                      const DeviceMemory& workspace) const {
  void* memory = workspace_bytes_ ? workspace.get() : nullptr;
  if (solution_) {
    const auto arguments = SolutionArguments(transposed_, buffers);
    TVM_MIOPEN_CALL(miopenRunSolution, handle, solution_.get(), arguments.size(), arguments.data(),
                    memory, workspace_bytes_);
  } else {
    TVM_MIOPEN_CALL(miopenConvolutionForwardImmediate, handle, descriptors_->w(), buffers.w,
                    descriptors_->x(), buffers.x, descriptors_->convolution(), descriptors_->y(),
                    buffers.y, memory, workspace_bytes_, solver_id_);
  }
  calls_->fetch_add(1, std::memory_order_relaxed);
}

}  // namespace tvm_miopen
