// What one request needs on TVM 0.14 to 0.19: a stream, and a graph executor on shared weights.
#ifndef TVM_MIOPEN_RELAY_SESSION_WORKER_H_
#define TVM_MIOPEN_RELAY_SESSION_WORKER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/context/private_stream.h"
#include "packed_function.h"
#include "runtime/common/worker_pool.h"

namespace tvm_miopen::relay {

// A library with its weights on one GPU. Its maker keeps the kernels and the weights alive.
struct Program {
  int device;
  std::string graph;  // As JSON.
  Value kernels;
  size_t executor_bytes;
  std::vector<int64_t> input_indices;
  std::map<int64_t, Value> weights_by_storage;
};

// An input or an output of a request, which has the size that the model gives it.
struct CallersMemory {
  void* data;
  bool on_gpu;
};

// For one thread at a time. The device must be current in every call, and in the destructor.
class Worker {
 public:
  explicit Worker(const Program& program);

  // Takes the inputs and then the outputs. It follows the work on the caller's current stream, and
  // returns when the outputs are complete.
  void Run(const std::vector<CallersMemory>& tensors);

  Holdings holdings() const { return {1, program_.executor_bytes + stream_.bytes()}; }
  void ReleaseMemory() {}  // An executor needs all that it has.

 private:
  void Queue(const std::vector<CallersMemory>& tensors) const;

  const Program& program_;
  PrivateStream stream_;
  const Reference executor_;
  const Reference run_;
  std::vector<const DLTensor*> places_;  // The executor's inputs and then its outputs.
};

}  // namespace tvm_miopen::relay

#endif  // TVM_MIOPEN_RELAY_SESSION_WORKER_H_
