// The part of rocBLAS that matrix products need.
// tests/python/runtime/declarations.cc holds these declarations against the real headers.
#ifndef TVM_MIOPEN_CORE_ROCBLAS_API_H_
#define TVM_MIOPEN_CORE_ROCBLAS_API_H_

#include <cstdint>

#include "core/rocm/loading.h"
#include "core/support/messages.h"

namespace tvm_miopen::rocblas {

struct Handle;

enum class Status { kSuccess = 0, kOutOfMemory = 5 };
enum class Operation { kNone = 111, kTranspose = 112 };
enum class DataType { kHalf = 150, kFloat = 151, kBFloat16 = 168 };
enum class Algorithm { kStandard = 0 };
enum class Atomics { kNotAllowed = 0 };

// clang-format off
#define TVM_MIOPEN_ROCBLAS_FUNCTIONS(F)                                                            \
  F(rocblas_create_handle, Status(Handle**))                                                       \
  F(rocblas_destroy_handle, Status(Handle*))                                                       \
  F(rocblas_get_device_memory_size, Status(Handle*, size_t*))                                      \
  F(rocblas_set_stream, Status(Handle*, void*))                                                    \
  F(rocblas_set_atomics_mode, Status(Handle*, Atomics))                                            \
  F(rocblas_status_to_string, const char*(Status))                                                 \
  F(rocblas_gemm_strided_batched_ex,                                                               \
    Status(Handle*, Operation, Operation, int, int, int, const void*,                              \
           const void*, DataType, int, int64_t, const void*, DataType, int, int64_t, const void*,  \
           const void*, DataType, int, int64_t, void*, DataType, int, int64_t,                     \
           int, DataType, Algorithm, int32_t, uint32_t))
// clang-format on

struct Functions {
  // MIOpen depends on rocBLAS, so this finds the one that belongs to it, whatever its version.
  RocmLibrary library = OpenMiopen();
  TVM_MIOPEN_ROCBLAS_FUNCTIONS(TVM_MIOPEN_REQUIRED)
};

// Opens ROCm at the first call, and throws if it is not there.
inline const Functions& Api() {
  static const Functions functions;
  return functions;
}

inline void Check(const char* function, Status status) {
  if (status == Status::kSuccess) return;
  if (status == Status::kOutOfMemory) {
    Fail("The GPU is out of memory in ", function, ". Free some, or use a smaller batch.");
  }
  Fail(function, " returned ", Api().rocblas_status_to_string(status),
       ". Check that this ROCm supports the GPU, or leave rocblas out of the target's libs.");
}

}  // namespace tvm_miopen::rocblas

// Calls a function of rocBLAS, and throws an error that names it if it fails.
#define TVM_MIOPEN_ROCBLAS_CALL(function, ...) \
  ::tvm_miopen::rocblas::Check(#function, ::tvm_miopen::rocblas::Api().function(__VA_ARGS__))

#endif  // TVM_MIOPEN_CORE_ROCBLAS_API_H_
