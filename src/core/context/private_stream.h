// A stream that has its own handles, plans and workspace. Whichever thread uses it next finds
// them warm, and they are freed with it.
#ifndef TVM_MIOPEN_CORE_PRIVATE_STREAM_H_
#define TVM_MIOPEN_CORE_PRIVATE_STREAM_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "core/rocm/stream_api.h"

namespace tvm_miopen {

class Context;

// The device must be current in the constructor and the destructor.
class __attribute__((visibility("default"))) PrivateStream {
 public:
  // A graph captured on the stream may be launched for as long as this stays the same.
  using Epoch = std::pair<uint64_t, uint64_t>;

  explicit PrivateStream(hip::StreamKind kind);
  ~PrivateStream();
  PrivateStream(const PrivateStream&) = delete;
  PrivateStream& operator=(const PrivateStream&) = delete;

  // Between these, the calling thread must run operators on this stream only, and no other may.
  void Enter();
  void Leave();

  void* get() const { return stream_; }
  Epoch epoch() const;
  size_t bytes() const;  // The GPU memory of its handles and workspace.

  // After a capture, which would otherwise keep the handle and the workspace for good.
  void Unpin();

 private:
  const int device_;
  void* stream_ = nullptr;
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<std::unique_ptr<Context>>* thread_contexts_ = nullptr;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_PRIVATE_STREAM_H_
