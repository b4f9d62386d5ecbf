// Moves recipes and kernels between this process and plan files.
#ifndef TVM_MIOPEN_CORE_PLAN_IO_H_
#define TVM_MIOPEN_CORE_PLAN_IO_H_

#include <cstddef>
#include <string>

namespace tvm_miopen {

// Both give the number of plans. include/tvm_miopen.h says what is an error and what a warning.
size_t SavePlans(const std::string& path);
size_t LoadPlans(const std::string& path);

// Loads the file that TVM_MIOPEN_PLANS names, once. Whatever goes wrong is a warning.
void LoadPlansFromEnvironment();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_PLAN_IO_H_
