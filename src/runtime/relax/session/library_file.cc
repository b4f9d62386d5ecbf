#include "library_file.h"

#include <dlfcn.h>
#include <elf.h>
#include <tvm/ffi/extra/json.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string_view>

#include "core/support/checksum.h"
#include "core/support/messages.h"
#include "private_copy.h"

namespace tvm_miopen::session {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kManifestVersion = 2;

// The end of a library, as docs/dev/formats.md lays it out. Older libraries have none.
struct Trailer {
  uint32_t checksum;
  std::array<char, 8> magic;
};
constexpr std::string_view kTrailerMagic = "TVMMIOCK";

uint32_t ChecksumOfStart(std::istream& file, size_t bytes) {
  std::string piece(size_t{1} << 20, 0);
  uint32_t checksum = 0;
  for (file.seekg(0); bytes > 0 && file; bytes -= file.gcount()) {
    file.read(piece.data(), static_cast<std::streamsize>(std::min(bytes, piece.size())));
    checksum = Crc32({piece.data(), static_cast<size_t>(file.gcount())}, checksum);
  }
  return checksum;
}

bool IsIntact(std::istream& file, size_t bytes, const Elf64_Ehdr& header) {
  Trailer trailer{};
  file.seekg(-std::streamoff{sizeof(trailer)}, std::ios::end);
  file.read(reinterpret_cast<char*>(&trailer), sizeof(trailer));
  if (std::string_view(trailer.magic.data(), trailer.magic.size()) == kTrailerMagic) {
    return ChecksumOfStart(file, bytes - sizeof(trailer)) == trailer.checksum;
  }
  // The linker puts the section table last, so a few bytes after it are the remains of a trailer.
  const uint64_t table_end = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  return header.e_shoff != 0 && (table_end == bytes || table_end < bytes - sizeof(trailer));
}

// Loading a damaged library kills the process, or gives wrong results.
void RequireIntact(const fs::path& copy, const std::string& path) {
  Elf64_Ehdr header{};
  std::ifstream file(copy, std::ios::binary);
  file.read(reinterpret_cast<char*>(&header), sizeof(header));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    Refuse(path, " is not a library made by `tvm-miopen compile`.");
  }
  if (!file || !IsIntact(file, fs::file_size(copy), header)) {
    Refuse(path, " is cut short or damaged. Copy it again, or compile it again.");
  }
}

Signature ReadSignature(void* library, const std::string& path) {
  const auto* text = static_cast<const char*>(dlsym(library, "tvm_miopen_manifest"));
  if (text == nullptr) {
    Refuse(path, " was not made by `tvm-miopen compile`, so the names of its inputs are unknown.");
  }
  const auto manifest = ffi::json::Parse(text).cast<ffi::Map<ffi::String, ffi::Any>>();
  if (manifest["version"].cast<int64_t>() > kManifestVersion) {
    Refuse(path, " was made by a newer tvm-miopen-fix. Upgrade this one.");
  }
  if (manifest["generation"].cast<std::string>() != "relax" ||
      manifest["device"].cast<std::string>() != "rocm") {
    Refuse(path, " was not compiled for an AMD GPU with TVM 0.25 or later. Compile it again.");
  }
  return {manifest["inputs"].cast<ffi::Array<Spec>>(),
          manifest["outputs"].cast<ffi::Array<Spec>>()};
}

}  // namespace

Library OpenLibrary(const std::string& path) {
  if (!fs::is_regular_file(path)) {
    Refuse(path, fs::exists(path) ? " is not a regular file." : " does not exist.");
  }
  const PrivateCopy copy;
  std::error_code error;
  fs::copy_file(path, copy.path(), fs::copy_options::overwrite_existing, error);
  if (error) Fail("Cannot copy ", path, " into memory: ", error.message(), ".");
  RequireIntact(copy.path(), path);
  const std::unique_ptr<void, int (*)(void*)> library(
      dlopen(copy.path().c_str(), RTLD_LAZY | RTLD_LOCAL), dlclose);
  if (!library) Fail("Cannot load a copy of ", path, ": ", dlerror(), ".");
  Signature signature = ReadSignature(library.get(), path);
  return {ffi::Module::LoadFromFile(copy.path().string()), std::move(signature)};
}

}  // namespace tvm_miopen::session
