#include "context_pool.h"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "messages.h"
#include "plan_io.h"
#include "process.h"

namespace tvm_miopen {
namespace {

using Contexts = std::vector<std::unique_ptr<Context>>;

std::mutex idle_mutex;
thread_local Contexts* contexts_by_device = nullptr;

// Never destroyed: HIP may be gone by the time that globals are.
Contexts& IdleContexts() {
  static auto* idle = new Contexts;
  return *idle;
}

void ReturnContexts(void* /*key_value*/) {
  if (ForkedAfterUse()) return;
  const std::unique_ptr<Contexts> contexts(std::exchange(contexts_by_device, nullptr));
  const std::lock_guard lock(idle_mutex);
  for (auto& context : *contexts) {
    if (context) IdleContexts().push_back(std::move(context));
  }
}

// A key's destructor runs after those of thread-locals, which may still run operators.
std::unique_ptr<Context>& ThreadSlot(int device) {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, ReturnContexts) != 0)
      Fail("The process has no thread keys left.");
    return created;
  }();
  if (!contexts_by_device) {
    contexts_by_device = new Contexts;
    pthread_setspecific(key, contexts_by_device);
  }
  contexts_by_device->resize(std::max<size_t>(contexts_by_device->size(), device + size_t{1}));
  return (*contexts_by_device)[device];
}

std::unique_ptr<Context> TakeIdleContext(int device) {
  const std::lock_guard lock(idle_mutex);
  Contexts& idle = IdleContexts();
  const auto found = std::find_if(idle.rbegin(), idle.rend(),
                                  [device](const auto& one) { return one->device() == device; });
  if (found == idle.rend()) return nullptr;
  std::unique_ptr<Context> context = std::move(*found);
  idle.erase(std::next(found).base());
  return context;
}

}  // namespace

Context* WarmContext(int device) {
  const Contexts* contexts = contexts_by_device;
  if (!contexts || static_cast<size_t>(device) >= contexts->size()) return nullptr;
  Context* context = (*contexts)[device].get();
  return context && !context->IsOutdated() ? context : nullptr;
}

Context& ColdContext(int device, void* stream) {
  if (IsCapturing(stream)) {
    Fail("A first call cannot be captured in a HIP graph. Warm up before the capture: run the ",
         "model once with these shapes, on this thread and stream (tvm_miopen_fix.warm_up).");
  }
  LoadPlansFromEnvironment();
  std::unique_ptr<Context>& context = ThreadSlot(device);
  if (!context) {
    context = TakeIdleContext(device);
    if (context) context->workspaces().ReleaseAllBut(stream);
  }
  if (context && (context->IsOutdated() || context->IsFull())) context.reset();
  if (!context) context = std::make_unique<Context>(device, stream);
  return *context;
}

}  // namespace tvm_miopen
