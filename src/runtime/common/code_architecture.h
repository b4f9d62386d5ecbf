// Which GPU a code object was compiled for. The adapters of all TVM versions check this before HIP
// does.
#ifndef TVM_MIOPEN_CODE_ARCHITECTURE_H_
#define TVM_MIOPEN_CODE_ARCHITECTURE_H_

#include <cctype>
#include <string>
#include <string_view>

namespace tvm_miopen {

// From the target in the metadata, which needs no table of ELF machine numbers kept up to date.
// Empty when there is none. It may be that of a whole family, such as gfx11-generic.
inline std::string TargetOf(std::string_view image) {
  constexpr std::string_view kPrefix = "amdgcn-amd-amdhsa-";
  for (size_t at = image.find(kPrefix); at != image.npos; at = image.find(kPrefix, at + 1)) {
    // The triple's last part comes first. It is "hcc" in TVM's targets, and empty in others.
    const size_t start = image.find('-', at + kPrefix.size()) + 1;
    if (image.substr(start, 3) != "gfx") continue;
    size_t end = start;
    while (end < image.size() && std::isalnum(static_cast<unsigned char>(image[end]))) ++end;
    constexpr std::string_view kGeneric = "-generic";  // It may follow a minor version.
    const size_t generic = image.substr(end, kGeneric.size() + 2).find(kGeneric);
    if (generic != image.npos) end += generic + kGeneric.size();
    return std::string(image.substr(start, end - start));
  }
  return "";
}

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CODE_ARCHITECTURE_H_
