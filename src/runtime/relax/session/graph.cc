#include "graph.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "core/rocm/kernel_recorder.h"
#include "runtime/common/hip.h"

namespace tvm_miopen::session {
namespace {

constexpr size_t kRememberedShapes = 256;
// A capture costs about three runs. Shapes that take turns must not pay that at every request.
constexpr int64_t kRunsToDisplaceGraph = 32;

template <typename List>
auto Position(List& list, const GraphCache::Key& key) {
  return std::find_if(list.begin(), list.end(), [&](const auto& x) { return x.first == key; });
}

using Recorded = std::unique_ptr<void, hip::Status (*)(void*)>;

}  // namespace

Graph Graph::OfOwnKernels(const std::function<Ends()>& queue) {
  void* recorded = nullptr;
  TVM_MIOPEN_CALL_RUNTIME(hipGraphCreate, &recorded, 0);
  const Recorded owned(recorded, rocm::Runtime().hipGraphDestroy);
  const KernelRecorder recorder(recorded);
  return {recorded, queue()};
}

Graph Graph::Capture(void* stream, const std::function<Ends()>& queue) {
  TVM_MIOPEN_CALL_RUNTIME(hipStreamBeginCapture, stream, hip::CaptureMode::kThreadLocal);
  Ends ends;
  std::exception_ptr failure;
  try {
    ends = queue();
  } catch (...) {
    failure = std::current_exception();
  }
  void* recorded = nullptr;
  const hip::Status status = rocm::Runtime().hipStreamEndCapture(stream, &recorded);
  const Recorded owned(recorded, rocm::Runtime().hipGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  hip::Check("hipStreamEndCapture", status);
  return {recorded, std::move(ends)};
}

Graph::Graph(void* recorded, Ends ends) : ends_(std::move(ends)) {
  void* executable = nullptr;
  TVM_MIOPEN_CALL_RUNTIME(hipGraphInstantiate, &executable, recorded, nullptr, nullptr, 0);
  executable_.reset(executable);
}

void Graph::Launch(void* stream) const {
  TVM_MIOPEN_CALL_RUNTIME(hipGraphLaunch, executable_.get(), stream);
}

void Graph::Destroy::operator()(void* executable) const {
  rocm::Runtime().hipGraphExecDestroy(executable);
}

const Graph* GraphCache::Find(const Key& key) {
  const auto found = Position(graphs_, key);
  if (found == graphs_.end()) return nullptr;
  graphs_.splice(graphs_.begin(), graphs_, found);
  return &found->second;
}

bool GraphCache::DeservesGraph(const Key& key) const {
  return RunsOf(key).count >= (size() < max_graphs_ ? 1 : kRunsToDisplaceGraph);
}

void GraphCache::CountRun(const Key& key, bool called_libraries) {
  const int64_t runs = RunsOf(key).count;
  if (runs > 0) ordinary_runs_.erase(Position(ordinary_runs_, key));
  ordinary_runs_.emplace_front(key, Runs{runs + 1, called_libraries});
  if (ordinary_runs_.size() > kRememberedShapes) ordinary_runs_.pop_back();
}

const Graph& GraphCache::Add(const Key& key, Graph graph) {
  ordinary_runs_.remove_if([&](const auto& entry) { return entry.first == key; });
  if (size() >= max_graphs_) graphs_.pop_back();
  return graphs_.emplace_front(key, std::move(graph)).second;
}

void GraphCache::Clear() {
  graphs_.clear();
  ordinary_runs_.clear();
}

GraphCache::Runs GraphCache::RunsOf(const Key& key) const {
  const auto found = Position(ordinary_runs_, key);
  return found == ordinary_runs_.end() ? Runs() : found->second;
}

}  // namespace tvm_miopen::session
