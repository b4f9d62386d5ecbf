#include "core/context/private_stream.h"

#include "core/context/context_pool.h"
#include "core/faults/flags.h"
#include "core/matmul/handles.h"
#include "core/rocm/capture_gate.h"

namespace tvm_miopen {

PrivateStream::PrivateStream(hip::StreamKind kind) : device_(CurrentDevice()) {
  hip::Check("hipStreamCreateWithFlags", hip::StreamApi().hipStreamCreateWithFlags(&stream_, kind));
}

// NOLINTNEXTLINE(bugprone-exception-escape): StreamApi() cannot throw once it has worked.
PrivateStream::~PrivateStream() {
  const BetweenCaptures waits_for_device;
  Unpin();  // Its graphs have gone before it.
  contexts_.clear();
  ReleaseRocblasHandle(device_, stream_);
  FreeFlagsOf(stream_);
  hip::StreamApi().hipStreamDestroy(stream_);
}

void PrivateStream::Enter() { thread_contexts_ = SwapThreadContexts(&contexts_); }

void PrivateStream::Leave() { SwapThreadContexts(thread_contexts_); }

PrivateStream::Epoch PrivateStream::epoch() const {
  return {PlanGeneration(), contexts_.empty() ? 0 : contexts_.front()->epoch()};
}

size_t PrivateStream::bytes() const {
  size_t total = RocblasBytesOf(device_, stream_);
  for (const auto& context : contexts_) total += context->bytes();
  return total;
}

void PrivateStream::Unpin() {
  for (const auto& context : contexts_) context->Unpin();
}

}  // namespace tvm_miopen
