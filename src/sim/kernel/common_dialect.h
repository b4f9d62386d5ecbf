// What HIP's kernel language and OpenCL C both have.
#ifndef HIPSIM_KERNEL_COMMON_DIALECT_H_
#define HIPSIM_KERNEL_COMMON_DIALECT_H_

#include "entry.h"

using size_t = unsigned long;
using uint = unsigned;
using ushort = unsigned short;
using half = _Float16;

template <class A, class B>
auto min(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B>
auto max(A a, B b) {
  return a < b ? b : a;
}

#endif  // HIPSIM_KERNEL_COMMON_DIALECT_H_
