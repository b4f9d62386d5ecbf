// Stand-in for libhsa-runtime64: TVM only asks it whether the driver is there.
#include <hsa/hsa.h>

hsa_status_t hsa_init() { return HSA_STATUS_SUCCESS; }
hsa_status_t hsa_shut_down() { return HSA_STATUS_SUCCESS; }
