#include "code_object.h"

#include <elf.h>

#include <cstring>

#include "core/rocm/architecture.h"
#include "core/rocm/capture_gate.h"
#include "core/support/messages.h"
#include "runtime/common/code_architecture.h"
#include "runtime/common/hip.h"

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
      const BetweenCaptures waits_for_device;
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
  const std::string built_for = TargetOf(image_);
  const std::string present = DeviceArchitecture(device);
  if (!built_for.empty() && !RunsOn(built_for, present)) {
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
