// Compiled into a rebuilt TVM, or into a program that links the side library. The side library
// cannot do this itself: it may be initialised before TVM, which aborts on finding a name taken.
#include <tvm_miopen_relay.h>

#include <cstdio>

namespace {

__attribute__((constructor)) void RegisterAtStart() {
  if (tvm_miopen_relay_register() != 0) {
    std::fputs("tvm-miopen-fix: error: TVM refused the MIOpen functions.\n", stderr);
  }
}

}  // namespace
