// As much of HIP's kernel language as MIOpen's reference convolutions need.
// The HIPSIM_ words are markers, which the compiler's driver reads and removes.
// NOLINTBEGIN(bugprone-reserved-identifier): the language's own names
#ifndef HIPSIM_KERNEL_HIP_DIALECT_H_
#define HIPSIM_KERNEL_HIP_DIALECT_H_

#include "entry.h"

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

using size_t = unsigned long;
using uint = unsigned;
using ushort = unsigned short;
using half = _Float16;

struct ushort2 {
  ushort x, y;
};
struct hip_bfloat16 {
  ushort data;
};

inline ushort2 make_ushort2(ushort x, ushort y) { return {x, y}; }
inline half __float2half(float value) { return static_cast<half>(value); }
inline float __half2float(half value) { return static_cast<float>(value); }

#endif  // HIPSIM_KERNEL_HIP_DIALECT_H_
// NOLINTEND(bugprone-reserved-identifier)
