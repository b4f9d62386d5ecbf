// The part of HIP that the memory pool and private streams call.
// tests/python/runtime/declarations.cc holds it against the real headers.
#ifndef TVM_MIOPEN_CORE_STREAM_API_H_
#define TVM_MIOPEN_CORE_STREAM_API_H_

#include "core/rocm/hip_api.h"

namespace tvm_miopen::hip {

enum class CaptureMode { kThreadLocal = 1, kRelaxed = 2 };
enum class StreamKind : unsigned { kBlocking = 0, kNonBlocking = 1 };
using CaptureId = unsigned long long;

// clang-format off
#define TVM_MIOPEN_STREAM_FUNCTIONS(F)                                  \
  F(hipStreamCreateWithFlags, Status(void**, StreamKind))               \
  F(hipStreamDestroy, Status(void*))                                    \
  F(hipStreamGetCaptureInfo, Status(void*, CaptureStatus*, CaptureId*)) \
  F(hipThreadExchangeStreamCaptureMode, Status(CaptureMode*))
// clang-format on

struct StreamFunctions {
  RocmLibrary library = Api().library;
  TVM_MIOPEN_STREAM_FUNCTIONS(TVM_MIOPEN_REQUIRED)
};

inline const StreamFunctions& StreamApi() {
  static const StreamFunctions functions;
  return functions;
}

}  // namespace tvm_miopen::hip

#endif  // TVM_MIOPEN_CORE_STREAM_API_H_
