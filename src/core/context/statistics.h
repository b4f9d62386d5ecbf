// What the core has done and holds, for people and tools.
#ifndef TVM_MIOPEN_CORE_STATISTICS_H_
#define TVM_MIOPEN_CORE_STATISTICS_H_

#include <string>

namespace tvm_miopen {

// docs/settings.md lists the fields.
std::string StatisticsJson();

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_STATISTICS_H_
