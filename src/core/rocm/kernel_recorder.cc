#include "core/rocm/kernel_recorder.h"

namespace tvm_miopen {
namespace {

thread_local KernelRecorder* current_recorder = nullptr;

}  // namespace

KernelRecorder::KernelRecorder(void* graph) : graph_(graph) { current_recorder = this; }

KernelRecorder::~KernelRecorder() { current_recorder = nullptr; }

KernelRecorder* KernelRecorder::Current() { return current_recorder; }

hip::Status KernelRecorder::Add(const hip::KernelLaunch& launch) {
  void* const previous = last_node_;
  return hip::StreamApi().hipGraphAddKernelNode(&last_node_, graph_, previous ? &previous : nullptr,
                                                previous ? 1 : 0, &launch);
}

}  // namespace tvm_miopen
