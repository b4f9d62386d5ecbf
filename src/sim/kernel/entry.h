// Turns a C function into a Kernel. No standard header is used: they would triple compile times.
#ifndef HIPSIM_KERNEL_ENTRY_H_
#define HIPSIM_KERNEL_ENTRY_H_

#include "abi.h"

extern "C" __attribute__((visibility("protected"))) hipsim::WorkItem hipsim_item;

namespace hipsim {

template <class T>
constexpr bool kIsPointer = false;
template <class T>
constexpr bool kIsPointer<T*> = true;

// Arguments lie in order, each aligned to its type.
template <class T>
constexpr unsigned Place(unsigned& end) {
  const unsigned offset = (end + alignof(T) - 1) / alignof(T) * alignof(T);
  end = offset + sizeof(T);
  return offset;
}

template <class T>
T Load(const char* address) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), address, sizeof(T));
  return value;
}

template <auto kFunction>
struct Entry;

template <class... Arguments, void (*kFunction)(Arguments...)>
struct Entry<kFunction> {
  struct Layout {
    Parameter parameters[sizeof...(Arguments) + 1];
  };
  static constexpr Layout kLayout = [] {
    [[maybe_unused]] unsigned end = 0;
    return Layout{{{Place<Arguments>(end), sizeof(Arguments), kIsPointer<Arguments>}...}};
  }();

  // A class, because only braces evaluate their arguments from left to right.
  struct Call {
    explicit Call(Arguments... arguments) { kFunction(arguments...); }
  };
  static void Run([[maybe_unused]] const char* packed) {
    [[maybe_unused]] unsigned end = 0;
    Call{Load<Arguments>(packed + Place<Arguments>(end))...};
  }

  static constexpr Kernel Describe(unsigned max_work_group_size, bool cooperates) {
    return {Run, kLayout.parameters, sizeof...(Arguments), max_work_group_size, cooperates};
  }
};

constexpr unsigned Volume(unsigned x, unsigned y, unsigned z) { return x * y * z; }

}  // namespace hipsim

#endif  // HIPSIM_KERNEL_ENTRY_H_
