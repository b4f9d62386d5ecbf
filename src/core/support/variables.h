// Catches TVM_MIOPEN_ variables that are misspelt, which nothing would read.
#ifndef TVM_MIOPEN_CORE_VARIABLES_H_
#define TVM_MIOPEN_CORE_VARIABLES_H_

namespace tvm_miopen {

// Warns once of each, and names the nearest that exists. Loading the core calls it too.
void WarnOfUnknownVariables();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_VARIABLES_H_
