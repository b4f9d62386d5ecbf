// Hands one of MIOpen's kernels to the simulator's compiler, for the stand-ins of hipRTC and comgr.
#ifndef HIPSIM_COMPILERS_DRIVER_H_
#define HIPSIM_COMPILERS_DRIVER_H_

#include <map>
#include <string>
#include <vector>

namespace hipsim {

struct Source {
  std::string name;
  std::string text;
  std::map<std::string, std::string> headers = {};  // Texts by name.
};

struct Compiled {
  std::string code;  // Empty if the compiler failed.
  std::string log;
};

Compiled Compile(const Source& source, const std::vector<std::string>& options,
                 const std::string& architecture);

}  // namespace hipsim

#endif  // HIPSIM_COMPILERS_DRIVER_H_
