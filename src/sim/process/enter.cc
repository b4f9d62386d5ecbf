// An LD_AUDIT library that restarts Python, HIP and TVM programs on Debian sid's loader, since
// sid's libMIOpen needs sid's glibc. Auditing starts before a program's libraries are loaded, so
// this also works for programs that the host's loader could not start. All others are left alone.
#include <limits.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <iterator>

namespace {

int argument_count;
char** arguments;
char** environment;
char program[PATH_MAX];
bool program_started;

__attribute__((constructor)) void KeepArguments(int argc, char** argv, char** envp) {
  argument_count = argc;
  arguments = argv;
  environment = envp;
}

bool NameStartsWith(const char* path, const char* prefix) {
  const char* slash = std::strrchr(path, '/');
  return std::strncmp(slash ? slash + 1 : path, prefix, std::strlen(prefix)) == 0;
}

void Restart() {
  const char* loader = std::getenv("TVM_MIOPEN_SIM_LOADER");
  const char* ours = std::getenv("TVM_MIOPEN_SIM_LIBRARY_PATH");
  const char* theirs = std::getenv("LD_LIBRARY_PATH");
  if (!loader || !ours) return;
  char* library_path = nullptr;
  const bool both = theirs && *theirs;
  if (asprintf(&library_path, "%s%s%s", ours, both ? ":" : "", both ? theirs : "") < 0) return;

  // A HIP that is loaded already wins over any real ROCm on the host.
  const char* preload = "libhipsim_popen.so:libamdhip64.so";
  const char* head[] = {loader,  "--library-path", library_path, "--preload",
                        preload, "--argv0",        arguments[0], program};
  auto* command = static_cast<const char**>(alloca(sizeof(head) + argument_count * sizeof(char*)));
  const char** tail = std::copy(std::begin(head), std::end(head), command);
  std::copy_n(arguments + 1, argument_count, tail);  // With the final null.
  execve(loader, const_cast<char**>(command), environment);
  std::perror("tvm-miopen sim: cannot start the simulator's loader");
  _exit(127);
}

}  // namespace

extern "C" {

unsigned la_version(unsigned version) {
  // Version 0 asks the loader to drop this library.
  if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0) return 0;
  if (NameStartsWith(program, "ld-linux")) return 0;
  if (NameStartsWith(program, "python")) Restart();
  return version;
}

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned /*flag*/) {
  for (const char* library : {"libamdhip64", "libMIOpen", "librocblas", "libtvm", "libpython"}) {
    if (!program_started && NameStartsWith(name, library)) Restart();
  }
  return const_cast<char*>(name);
}

// From here on a restart would repeat what the program has done.
void la_activity(uintptr_t* /*cookie*/, unsigned flag) {
  if (flag == LA_ACT_CONSISTENT) program_started = true;
}
}
