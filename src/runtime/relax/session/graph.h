// One inference as a HIP graph, and the graphs that a stream keeps.
#ifndef TVM_MIOPEN_SESSION_GRAPH_H_
#define TVM_MIOPEN_SESSION_GRAPH_H_

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "tensors.h"

namespace tvm_miopen::session {

// Where an inference reads and writes.
struct Ends {
  Tensors inputs;
  Tensors outputs;
};

class Graph {
 public:
  // Both record what `queue` would launch, without running it. Only a capture sees the kernels of
  // MIOpen and rocBLAS, but while it lasts, HIP fails some calls of all other threads.
  static Graph OfOwnKernels(const std::function<Ends()>& queue);
  static Graph Capture(void* stream, const std::function<Ends()>& queue);

  void Launch(void* stream) const;
  const Ends& ends() const { return ends_; }

 private:
  struct Destroy {
    void operator()(void* executable) const;
  };

  Graph(void* recorded, Ends ends);

  Ends ends_;
  std::unique_ptr<void, Destroy> executable_;
};

// Decides which shapes get a graph. It holds a bounded number of both.
class GraphCache {
 public:
  using Key = std::vector<int64_t>;  // The inputs' types and shapes, and the weights' addresses.

  explicit GraphCache(size_t max_graphs) : max_graphs_(max_graphs) {}

  const Graph* Find(const Key& key);  // Null if there is none.
  bool HasRun(const Key& key) const { return RunsOf(key).count > 0; }
  bool DeservesGraph(const Key& key) const;
  bool CalledLibraries(const Key& key) const { return RunsOf(key).called_libraries; }

  void CountRun(const Key& key, bool called_libraries);
  const Graph& Add(const Key& key, Graph graph);
  void Clear();

  size_t size() const { return graphs_.size(); }

 private:
  struct Runs {
    int64_t count = 0;
    bool called_libraries = false;  // The last one.
  };

  Runs RunsOf(const Key& key) const;

  const size_t max_graphs_;
  // Both newest first.
  std::list<std::pair<Key, Graph>> graphs_;
  std::list<std::pair<Key, Runs>> ordinary_runs_;
};

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_GRAPH_H_
