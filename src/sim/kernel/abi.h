// What a simulated code object exports. It is an ELF library for the host CPU with
//   hipsim_target         "amdgcn-amd-amdhsa--ARCH", as in a real one's metadata
//   hipsim_item           a WorkItem, which the launcher fills before it runs each work-item
//   hipsim_kernel_NAME    a Kernel for each kernel
#ifndef HIPSIM_KERNEL_ABI_H_
#define HIPSIM_KERNEL_ABI_H_

namespace hipsim {

struct Dim3 {
  unsigned x, y, z;
  unsigned operator[](unsigned axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

struct WorkItem {
  Dim3 local_id, group_id, local_size, group_count, global_size;
  unsigned lane;  // Within the wavefront.
  void (*barrier)();
  // Waits for the wavefront, then gives the value that `source_lane` offered. If bit 31 of that is
  // set, bits 6 to 30 are a position in the kernel, and the lanes at the lowest go on first.
  int (*shuffle)(int value, unsigned source_lane);
};

struct Parameter {
  unsigned offset, size;
  bool is_pointer;
};

struct Kernel {
  void (*run)(const char* arguments);
  const Parameter* parameters;
  unsigned parameter_count;
  unsigned max_work_group_size;
  bool cooperates;  // Whether work-items wait for each other, and so each needs a stack.
};

}  // namespace hipsim

#endif  // HIPSIM_KERNEL_ABI_H_
