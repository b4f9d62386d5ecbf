#include "entry_points.h"

#include <tvm_miopen_relay.h>

#include <exception>

#include "tvm_c_api.h"

int tvm_miopen_relay_register() {
  namespace relay = tvm_miopen::relay;
  try {
    relay::RegisterConvolutions();
    relay::RegisterProducts();
    relay::RegisterSoftmax();
    relay::RegisterControl();
    relay::RegisterFaults();
    relay::RegisterKernelLoader();
    relay::RegisterStreams();
    relay::RegisterSessions();
    return 0;
  } catch (const std::exception& error) {
    TVMAPISetLastError(error.what());
    return -1;
  }
}
