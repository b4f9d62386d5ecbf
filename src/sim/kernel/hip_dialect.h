// As much of HIP's kernel language as MIOpen's reference convolutions and col2im need.
// The HIPSIM_ words are markers, which the compiler's driver reads and removes.
// NOLINTBEGIN(bugprone-reserved-identifier): the language's own names
#ifndef HIPSIM_KERNEL_HIP_DIALECT_H_
#define HIPSIM_KERNEL_HIP_DIALECT_H_

#include "common_dialect.h"

#define __global__ HIPSIM_KERNEL
#define __launch_bounds__(threads, ...) HIPSIM_BOUND((threads), 1, 1)
#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __syncthreads() hipsim_item.barrier()
#define threadIdx hipsim_item.local_id
#define blockIdx hipsim_item.group_id
#define blockDim hipsim_item.local_size
#define gridDim hipsim_item.group_count

extern "C" int printf(const char* format, ...);

struct ushort2 {
  ushort x, y;
};
struct hip_bfloat16 {
  hip_bfloat16() = default;
  // For MIOpen's limits, which are exact. Its kernels do their own rounding.
  explicit hip_bfloat16(float value) : data(__builtin_bit_cast(uint, value) >> 16) {}
  ushort data;
};

// hipRTC provides these.
namespace __hip_internal {
using int64_t = long;
using uint64_t = unsigned long;
}  // namespace __hip_internal

inline ushort2 make_ushort2(ushort x, ushort y) { return {x, y}; }
inline half __float2half(float value) { return static_cast<half>(value); }
inline float __half2float(half value) { return static_cast<float>(value); }

#endif  // HIPSIM_KERNEL_HIP_DIALECT_H_
// NOLINTEND(bugprone-reserved-identifier)
