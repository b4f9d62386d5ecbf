#include "code_object.h"

#include <elf.h>

#include <cctype>
#include <cstring>
#include <string_view>

#include "core/messages.h"
#include "hip.h"

namespace tvm_miopen::rocm {
namespace {

// HIP is not told the size of an image, so it would read past the end of a damaged one.
Elf64_Ehdr ReadHeader(const std::string& image) {
  Elf64_Ehdr header{};
  if (image.size() >= sizeof(header)) std::memcpy(&header, image.data(), sizeof(header));
  const uint64_t table_bytes = uint64_t{header.e_shnum} * header.e_shentsize;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_shoff > image.size() ||
      table_bytes > image.size() - header.e_shoff) {
    Refuse("The library's ROCm kernels are damaged. Compile the model again.");
  }
  return header;
}

// From the target in the metadata, which needs no table of ELF machine numbers kept up to date.
// Empty when there is none, or when the code is for a whole family, such as gfx11-generic.
std::string ArchitectureOf(std::string_view image) {
  constexpr std::string_view kPrefix = "amdgcn-amd-amdhsa-";
  for (size_t at = image.find(kPrefix); at != image.npos; at = image.find(kPrefix, at + 1)) {
    // The triple's last part comes first. It is "hcc" in TVM's targets, and empty in others.
    const size_t start = image.find('-', at + kPrefix.size()) + 1;
    if (image.substr(start, 3) != "gfx") continue;
    size_t end = start;
    while (end < image.size() && std::isalnum(static_cast<unsigned char>(image[end]))) ++end;
    return image.substr(end, 1) == "-" ? "" : std::string(image.substr(start, end - start));
  }
  return "";
}

std::string AdviceOnRefusal(const Elf64_Ehdr& header) {
  constexpr int kAbiVersionOfV6 = 4;
  if (header.e_machine != EM_AMDGPU) {
    return " These kernels were compiled under `tvm-miopen sim` and run only there. Compile the "
           "model again outside it.";
  }
  if (header.e_ident[EI_ABIVERSION] >= kAbiVersionOfV6) {
    return " Version 6 of the code object format needs ROCm 6.3. For an older ROCm, compile with "
           "TVM_MIOPEN_CODE_OBJECT_VERSION=5.";
  }
  return "";
}

}  // namespace

CodeObject::~CodeObject() {
  for (const auto& [device, module] : modules_) {
    ReleaseQuietly([&, device = device, module = module] {
      const DeviceScope scope(device);
      hip::Api().hipDeviceSynchronize();  // Its kernels may still be queued.
      Runtime().hipModuleUnload(module);
    });
  }
}

void* CodeObject::Function(int device, const std::string& name) {
  const std::lock_guard lock(mutex_);
  auto found = modules_.find(device);
  if (found == modules_.end()) found = modules_.emplace(device, Load(device)).first;
  void* function = nullptr;
  hip::Check(Text("hipModuleGetFunction for ", name).c_str(),
             Runtime().hipModuleGetFunction(&function, found->second, name.c_str()));
  return function;
}

void* CodeObject::Load(int device) const {
  const Elf64_Ehdr header = ReadHeader(image_);
  const std::string built_for = ArchitectureOf(image_);
  const std::string present = DeviceArchitecture(device);
  if (!built_for.empty() && built_for != present) {
    Fail("This library was compiled for ", built_for, ", but rocm:", device, " is a ", present,
         ". Compile it again with --arch ", present, ", or with tvm_miopen_fix.target(\"", present,
         "\").");
  }
  void* module = nullptr;
  try {
    TVM_MIOPEN_CALL_RUNTIME(hipModuleLoadData, &module, image_.data());
  } catch (const Error& error) {
    Fail(error.what(), AdviceOnRefusal(header));
  }
  return module;
}

}  // namespace tvm_miopen::rocm
