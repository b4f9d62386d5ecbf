// As much of OpenCL C as MIOpen's im2col, col2im, tensor and softmax kernels need.
// The HIPSIM_ words are markers, which the compiler's driver reads and removes.
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the language's own names
#ifndef HIPSIM_KERNEL_OPENCL_DIALECT_H_
#define HIPSIM_KERNEL_OPENCL_DIALECT_H_

#include "common_dialect.h"

using uchar = unsigned char;
using ulong = unsigned long;

#define HIPSIM_VECTOR(type, lanes) \
  typedef type type##lanes __attribute__((vector_size(sizeof(type) * lanes), aligned(sizeof(type))))
#define HIPSIM_VECTORS(type) \
  HIPSIM_VECTOR(type, 2);    \
  HIPSIM_VECTOR(type, 4);    \
  HIPSIM_VECTOR(type, 8)
HIPSIM_VECTORS(char);
HIPSIM_VECTORS(short);
HIPSIM_VECTORS(int);
HIPSIM_VECTORS(uint);
HIPSIM_VECTORS(half);
HIPSIM_VECTORS(float);
HIPSIM_VECTOR(ushort, 4);

// MIOpen takes a float apart with this to make a bfloat16.
struct ushort2 {
  ushort lo, hi;
};
inline ushort2 make_ushort2(ushort lo, ushort hi) { return {lo, hi}; }

inline size_t get_local_id(uint axis) { return hipsim_item.local_id[axis]; }
inline size_t get_group_id(uint axis) { return hipsim_item.group_id[axis]; }
inline size_t get_local_size(uint axis) { return hipsim_item.local_size[axis]; }
inline size_t get_num_groups(uint axis) { return hipsim_item.group_count[axis]; }
inline size_t get_global_size(uint axis) { return hipsim_item.global_size[axis]; }
inline size_t get_global_id(uint axis) {
  return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}

template <class A, class B>
auto mul24(A a, B b) {
  return a * b;
}
template <class A, class B, class C>
auto mad(A a, B b, C c) {
  return a * b + c;
}
template <class T>
T exp(T value) {
  return static_cast<T>(__builtin_expf(static_cast<float>(value)));
}
template <class T>
T log(T value) {
  return static_cast<T>(__builtin_logf(static_cast<float>(value)));
}
template <class T>
T fabs(T value) {
  return value < 0 ? -value : value;
}

#define mad24 mad
#define fmax max
#define fmin min
#define FLT_MAX __FLT_MAX__
#define kernel HIPSIM_KERNEL
#define __kernel HIPSIM_KERNEL
#define reqd_work_group_size(...) HIPSIM_BOUND(__VA_ARGS__)
#define local HIPSIM_LOCAL
#define __local HIPSIM_LOCAL
#define global
#define __global
#define __private
#define constant const
#define __constant const
#define restrict __restrict__
#define barrier(fence) hipsim_item.barrier()

#endif  // HIPSIM_KERNEL_OPENCL_DIALECT_H_
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
