// The core's operators with C linkage, so that tests reach them without TVM.
#include <string>

#include "core/operators.h"

namespace {

// Null, or the error as "ValueError: ...".
template <typename Work>
const char* ErrorOf(const Work& work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const tvm_miopen::Error& error) {
    message = std::string(error.kind_name()) + ": " + error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" const char* conv_forward(const tvm_miopen::ConvParams* params, const DLTensor* x,
                                    const DLTensor* w, const DLTensor* y, void* stream) {
  return ErrorOf([&] { tvm_miopen::ConvForward(*params, *x, *w, *y, stream); });
}

extern "C" const char* softmax_forward(int log, int axis, const DLTensor* x, const DLTensor* y,
                                       void* stream) {
  using tvm_miopen::SoftmaxKind;
  const SoftmaxKind kind = log ? SoftmaxKind::kLog : SoftmaxKind::kPlain;
  return ErrorOf([&] { tvm_miopen::SoftmaxForward(kind, axis, *x, *y, stream); });
}
