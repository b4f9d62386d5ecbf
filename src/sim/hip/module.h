// Loaded code objects; kernel/abi.h has their format.
#ifndef HIPSIM_HIP_MODULE_H_
#define HIPSIM_HIP_MODULE_H_

#include <memory>
#include <string>

#include "../kernel/abi.h"

struct ihipModuleSymbol_t {
  std::shared_ptr<void> library;  // Queued launches keep it loaded.
  const hipsim::Kernel* kernel;
  hipsim::WorkItem* item;
  std::string name;
  int device;
  std::weak_ptr<void> module;  // Expires when that is unloaded.
};

#endif  // HIPSIM_HIP_MODULE_H_
