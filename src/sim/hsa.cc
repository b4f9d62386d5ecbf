// Stand-in for libhsa-runtime64: TVM only asks it whether the driver is there.
#include <hsa/hsa.h>

#include <cstdlib>

// As without /dev/kfd, it fails on a machine that has no GPU.
hsa_status_t hsa_init() {
  const char* devices = std::getenv("TVM_MIOPEN_SIM_DEVICES");
  const bool present = devices != nullptr && std::strtol(devices, nullptr, 10) > 0;
  return present ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t hsa_shut_down() { return HSA_STATUS_SUCCESS; }
