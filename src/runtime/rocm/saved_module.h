// A ROCm module as TVM stores it in an exported library.
#ifndef TVM_MIOPEN_ROCM_SAVED_MODULE_H_
#define TVM_MIOPEN_ROCM_SAVED_MODULE_H_

#include <dlpack/dlpack.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tvm_miopen::rocm {

struct KernelSignature {
  std::vector<DLDataType> argument_types;
  // What the values after the kernel's arguments mean, such as "blockIdx.x".
  std::vector<std::string> launch_tags;
};

struct SavedModule {
  std::string format;
  std::map<std::string, KernelSignature> kernels;
  std::string code_object;
};

// Throws Error if `bytes` are cut short.
SavedModule ReadSavedModule(std::string_view bytes);

// The bytes that TVM's own ROCm runtime would write, so that it too can load them.
std::string WriteSavedModule(const SavedModule& module);

}  // namespace tvm_miopen::rocm

#endif  // TVM_MIOPEN_ROCM_SAVED_MODULE_H_
