#ifndef HIPSIM_PROCESS_POPEN_H_
#define HIPSIM_PROCESS_POPEN_H_

#include <cstdint>

namespace hipsim {

// How often MIOpen has called its compiler in this process.
int64_t CompileCount();

}  // namespace hipsim

#endif  // HIPSIM_PROCESS_POPEN_H_
