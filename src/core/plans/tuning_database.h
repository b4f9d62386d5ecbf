// MIOpen's record of the kernel parameters that tuning chose: text, with one key=value a line.
// Newer MIOpen leaves those out of a saved solution, so plan files carry this too.
#ifndef TVM_MIOPEN_CORE_TUNING_DATABASE_H_
#define TVM_MIOPEN_CORE_TUNING_DATABASE_H_

#include <string>
#include <string_view>
#include <vector>

namespace tvm_miopen {

constexpr std::string_view kTuningDatabaseEnding = ".udb.txt";

struct TuningDatabase {
  std::string file_name;
  std::string lines;
};

std::vector<TuningDatabase> ReadTuningDatabases(const std::string& architecture);

// Adds the keys that the local database lacks.
void InstallTuningDatabase(const TuningDatabase& database);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_TUNING_DATABASE_H_
