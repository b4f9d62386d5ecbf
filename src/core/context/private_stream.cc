#include "core/context/private_stream.h"

#include "core/context/context_pool.h"

namespace tvm_miopen {

PrivateStream::PrivateStream(hip::StreamKind kind) {
  hip::Check("hipStreamCreateWithFlags", hip::StreamApi().hipStreamCreateWithFlags(&stream_, kind));
}

// NOLINTNEXTLINE(bugprone-exception-escape): StreamApi() cannot throw once it has worked.
PrivateStream::~PrivateStream() {
  contexts_.clear();
  hip::StreamApi().hipStreamDestroy(stream_);
}

void PrivateStream::Enter() { thread_contexts_ = SwapThreadContexts(&contexts_); }

void PrivateStream::Leave() { SwapThreadContexts(thread_contexts_); }

PrivateStream::Epoch PrivateStream::epoch() const {
  return {PlanGeneration(), contexts_.empty() ? 0 : contexts_.front()->epoch()};
}

void PrivateStream::Unpin() {
  for (const auto& context : contexts_) context->Unpin();
}

}  // namespace tvm_miopen
