#include "driver.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace hipsim {
namespace {

namespace fs = std::filesystem;

std::string Quoted(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

// MIOpen offers each kernel all of its headers, which are many. Only those named are written.
void Write(const fs::path& file, const std::string& text, const Source& source,
           const fs::path& folder) {
  if (fs::exists(file)) return;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << text;
  for (const auto& [name, header] : source.headers) {
    if (text.find(name) != std::string::npos) Write(folder / name, header, source, folder);
  }
}

std::string Read(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace

Compiled Compile(const Source& source, const std::vector<std::string>& options,
                 const std::string& architecture) {
  std::error_code ignored;
  std::string folder = fs::temp_directory_path(ignored) / "miopen-hipsim-XXXXXX";
  if (!mkdtemp(folder.data())) return {"", "Cannot create " + folder + ". Set TMPDIR."};
  Write(fs::path(folder) / source.name, source.text, source, folder);

  // The command that MIOpen 6.4 would give, which process/popen.cc counts and redirects.
  std::string command = "cd " + Quoted(folder) + "; /clang " + Quoted(source.name);
  for (const std::string& option : options) command += " " + Quoted(option);
  command += " " + Quoted("-mcpu=" + architecture) + " -o code.out >log.out 2>&1";
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted
  if (FILE* compiler = popen(command.c_str(), "r")) pclose(compiler);

  Compiled compiled{Read(folder + "/code.out"), Read(folder + "/log.out")};
  fs::remove_all(folder, ignored);
  return compiled;
}

}  // namespace hipsim
