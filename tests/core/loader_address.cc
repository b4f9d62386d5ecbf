// LeakSanitizer overlooks what the dynamic loader allocates, and asks getauxval where that lies.
// The simulator starts the loader as a program, for which the answer is 0, so this gives the true
// one. For the same reason, reports name the loader in place of the test program: use addr2line on
// that.
#include <link.h>
#include <sys/auxv.h>

// NOLINTBEGIN(bugprone-reserved-identifier): these are the names of the linker's --wrap.
extern "C" unsigned long __real_getauxval(unsigned long type);

extern "C" unsigned long __wrap_getauxval(unsigned long type) {
  return type == AT_BASE ? _r_debug.r_ldbase : __real_getauxval(type);
}
// NOLINTEND(bugprone-reserved-identifier)
