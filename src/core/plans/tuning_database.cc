#include "core/plans/tuning_database.h"

#include <fcntl.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "core/plans/cache_locations.h"
#include "core/rocm/miopen_folders.h"
#include "core/support/files.h"

namespace tvm_miopen {
namespace {

// The lines whose keys are not yet in `keys`, which gains them.
std::string LinesWithNewKeys(const std::string& lines, std::set<std::string>& keys) {
  std::istringstream stream(lines);
  std::string selected;
  for (std::string line; std::getline(stream, line);) {
    const size_t equals = line.find('=');
    if (equals != std::string::npos && keys.insert(line.substr(0, equals)).second) {
      selected += line + '\n';
    }
  }
  return selected;
}

}  // namespace

std::vector<TuningDatabase> ReadTuningDatabases(const std::string& architecture) {
  std::vector<TuningDatabase> databases;
  for (const auto& path :
       MiopenFiles(TuningDatabaseFolder(), architecture, kTuningDatabaseEnding)) {
    const File file(path, O_RDONLY);
    databases.push_back({path.filename(), file.ReadStart(file.Size())});
  }
  return databases;
}

void InstallTuningDatabase(const TuningDatabase& database) {
  const File file(TuningDatabaseFolder() / database.file_name, O_RDWR | O_CREAT | O_APPEND);
  file.LockUntilClosed();
  const std::string local = file.ReadStart(file.Size());
  std::set<std::string> keys;
  LinesWithNewKeys(local, keys);
  const std::string added = LinesWithNewKeys(database.lines, keys);
  if (!added.empty()) file.Write(local.empty() || local.back() == '\n' ? added : '\n' + added);
}

}  // namespace tvm_miopen
