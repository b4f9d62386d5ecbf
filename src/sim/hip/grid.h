// Runs the work-items of one launch on the calling thread.
#ifndef HIPSIM_HIP_GRID_H_
#define HIPSIM_HIP_GRID_H_

#include "../kernel/abi.h"

namespace hipsim {

// `item` is the code object's own. The last groups are partial where the sizes do not divide.
void RunGrid(const Kernel& kernel, WorkItem& item, const char* arguments, Dim3 global_size,
             Dim3 local_size, unsigned wavefront_size);

}  // namespace hipsim

#endif  // HIPSIM_HIP_GRID_H_
