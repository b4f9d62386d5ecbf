#include "conv_plan.h"

#include <utility>

namespace tvm_miopen {

ConvPlan::ConvPlan(const ConvWorkload& workload, const Recipe& recipe, CallCounter calls)
    : solver_id_(recipe.solver_id),
      workspace_bytes_(recipe.workspace_bytes),
      transposed_(workload.transposed),
      calls_(std::move(calls)) {
  if (NeedsNamedLayout(workload)) {
    named_layout_ = std::make_unique<ConvDescriptors>(workload, recipe.deterministic);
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
    TVM_MIOPEN_CALL(miopenConvolutionForwardImmediate, handle, named_layout_->w(), buffers.w,
                    named_layout_->x(), buffers.x, named_layout_->convolution(), named_layout_->y(),
                    buffers.y, memory, workspace_bytes_, solver_id_);
  }
  calls_->fetch_add(1, std::memory_order_relaxed);
}

}  // namespace tvm_miopen
