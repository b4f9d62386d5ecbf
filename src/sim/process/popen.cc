// Debian's MIOpen 6.4 compiles kernels by popen("cd .../miopen-X; /fixed/path/clang ARGUMENTS").
// This preloaded library sends those commands, and no others, to the simulator's compiler.
#include "popen.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

std::atomic<int64_t> compile_count;

// The compiler's path changes with each Debian build, so it is known by its name.
std::string WithOurCompiler(const std::string& command) {
  const char* compiler = std::getenv("TVM_MIOPEN_SIM_COMPILER");
  const size_t separator = command.find("; ");
  if (!compiler || separator == std::string::npos || command.find("/miopen") > separator) {
    return command;
  }
  const size_t begin = separator + 2;
  const size_t end = command.find(' ', begin);
  if (end == std::string::npos || command.find("/clang", begin) > end) return command;
  ++compile_count;
  return command.substr(0, begin) + compiler + command.substr(end);
}

}  // namespace

int64_t hipsim::CompileCount() { return compile_count; }

extern "C" FILE* popen(const char* command, const char* mode) {
  static const auto real_popen = reinterpret_cast<decltype(&popen)>(dlsym(RTLD_NEXT, "popen"));
  return real_popen(WithOurCompiler(command).c_str(), mode);
}
