// A MIOpen handle with its plans and workspaces. One thread at a time owns a context, so it needs
// no lock.
#ifndef TVM_MIOPEN_CORE_CONTEXT_H_
#define TVM_MIOPEN_CORE_CONTEXT_H_

#include <cstddef>
#include <cstdint>

#include "conv_plan.h"
#include "miopen_api.h"
#include "recipe_book.h"
#include "settings.h"
#include "workload.h"
#include "workspaces.h"

namespace tvm_miopen {

class Context {
 public:
  // The device must be current, here and in the destructor.
  Context(int device, void* stream);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  int device() const { return device_; }
  const Settings& settings() const { return settings_; }
  RecipeBook& book() const { return book_; }
  Workspaces& workspaces() { return workspaces_; }

  // The handle, set to queue its work on `stream`.
  miopen::Handle* HandleOn(void* stream);

  // Null if there is none yet.
  const ConvPlan* PlanFor(const ConvWorkload& workload) const;
  miopen::Tensor* PlanFor(const SoftmaxWorkload& workload) const;
  void Keep(const ConvWorkload& workload, ConvPlan plan);
  void Keep(const SoftmaxWorkload& workload, miopen::Owned<miopen::Tensor> descriptor);

  // Call before each warm run: a graph that captures it needs the kernels and workspace for good.
  void PinIfCapturing(void* stream);

  bool IsOutdated() const { return generation_ != PlanGeneration(); }
  // MIOpen caches kernels for every workload that a handle has seen, until the handle is destroyed.
  bool IsFull() const { return conv_plans_.size() + softmax_plans_.size() >= settings_.max_plans; }

  // Over all contexts.
  static size_t HandleCount();
  static size_t ConvPlanCount();

 private:
  const int device_;
  const uint64_t generation_;  // Read before the settings, so that a change in between is noticed.
  const Settings settings_;
  RecipeBook& book_;
  miopen::Owned<miopen::Handle> handle_;
  void* stream_;
  bool used_by_graph_ = false;
  Workspaces workspaces_;
  WorkloadMap<ConvWorkload, ConvPlan> conv_plans_;
  WorkloadMap<SoftmaxWorkload, miopen::Owned<miopen::Tensor>> softmax_plans_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_CONTEXT_H_
