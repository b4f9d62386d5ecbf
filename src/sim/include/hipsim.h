// Lets a test look at the simulated GPU and make it fail. Exported by its libamdhip64.
#ifndef HIPSIM_H_
#define HIPSIM_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Totals of this process, over all devices.
typedef struct {
  int64_t launches;  // Kernels; matrix products count apart.
  int64_t gemms;
  int64_t compiles;  // Calls of the compiler by MIOpen.
  int64_t module_loads;
  int64_t synchronisations;  // Calls that make the host wait, hipFree and hipMemcpy among them.
  int64_t allocations;       // Calls of hipMalloc, failed ones too.
  int64_t bytes_in_use;
  int64_t peak_bytes;
  int64_t bytes_copied;
} hipsim_counters_t;

void hipsim_get_counters(hipsim_counters_t* counters);

// Makes the nth hipMalloc from now fail, once: 1 is the next one, 0 cancels.
void hipsim_fail_allocation(int64_t nth);

#ifdef __cplusplus
}
#endif

#endif  // HIPSIM_H_
