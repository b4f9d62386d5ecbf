// All that one request needs while it runs: a stream, a virtual machine, memory and graphs.
#ifndef TVM_MIOPEN_SESSION_WORKER_H_
#define TVM_MIOPEN_SESSION_WORKER_H_

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/context/private_stream.h"
#include "core/memory/arena.h"
#include "graph.h"
#include "program.h"
#include "runtime/common/worker_pool.h"
#include "staging.h"

namespace tvm_miopen::session {

// A tensor of the caller's that an output is written to.
struct Destination {
  std::string name;
  ffi::Tensor tensor;
};

struct Request {
  Tensors inputs;
  DLDevice output_device = kHost;
  std::vector<std::optional<Destination>> destinations = {};  // By output. May be shorter.
  // By input, or empty. A weight is read where it lies, so it must be on the GPU.
  std::vector<bool> is_weight = {};
  // The caller's stream, for a request that does not wait. All its tensors are on the GPU.
  std::optional<void*> queue_on = {};
};

struct Reply {
  Tensors outputs;
  bool replayed;
  bool called_libraries = false;  // In an ordinary run.
};

enum class Replays { kNone, kOfOwnKernels, kAll };

// The worker that throws this is of no further use.
struct ReplayFailure : std::runtime_error {
  enum class Kind { kCapture, kMismatch, kUnrepeatable };
  ReplayFailure(Kind kind, const std::string& what) : std::runtime_error(what), kind(kind) {}
  Kind kind;
};

// For one thread at a time. The device must be current in every call, and in the destructor.
class Worker {
 public:
  Worker(const Program& program, hip::StreamKind stream_kind, size_t max_graphs);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Follows the work on the caller's current stream, and returns when the outputs are complete.
  // With `queue_on` it returns at once, and that stream's later work follows the request.
  Reply Run(const Request& request, Replays replays);

  void ReleaseMemory();

  Holdings holdings() const { return {1, arena_.capacity() + stream_.bytes(), graphs_.size()}; }

 private:
  class Use;

  Reply Serve(const Request& request, Replays replays);
  Reply RunOrdinarily(const Request& request, const GraphCache::Key& key);
  const Graph* RecordAndCheck(const Request& request, const GraphCache::Key& key);
  std::optional<Graph> Record(const Request& request, bool needs_capture);
  Tensors Replay(const Graph& graph, const Request& request);

  Tensors Place(const Request& request);
  void CopyIn(const Tensors& inputs, const Tensors& places);
  Tensors Deliver(const Tensors& results, const Request& request);
  void RaiseEarlierFault(bool may_wait);
  void DropGraphs();
  void DropOutdatedGraphs();

  const DLDevice device_;
  const Program& program_;
  Staging uploads_, downloads_;
  PrivateStream stream_;
  Arena arena_;
  const Machine machine_;
  GraphCache graphs_;
  std::pair<PrivateStream::Epoch, uint64_t> epoch_of_graphs_;
  size_t largest_input_bytes_ = 0;
  bool has_queued_ = false;  // Whether nobody has waited for the last request.
};

}  // namespace tvm_miopen::session

#endif  // TVM_MIOPEN_SESSION_WORKER_H_
