#include "module.h"

#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "capture.h"

using namespace hipsim;

struct ihipModule_t {
  std::shared_ptr<void> library;
  int device;
  std::shared_ptr<void> loaded = std::make_shared<char>();
  std::map<std::string, ihipModuleSymbol_t> functions = {};
};

namespace {

// HIP is given no size. The section headers are the last part of the file.
size_t ImageBytes(const void* image) {
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) throw Failure{hipErrorInvalidImage};
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof(header));
  if (header.e_machine != EM_X86_64) {
    throw Failure{hipErrorInvalidImage,
                  "these kernels are for a real AMD GPU. Run the library on one, or compile it "
                  "again under `tvm-miopen sim`"};
  }
  return header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
}

// A generic target, such as gfx10-3-generic, runs on the GPUs whose names start as its own does.
bool RunsOn(const std::string& triple, const std::string& gpu) {
  const std::string target = triple.substr(triple.find("--") + 2);
  const size_t generic = target.find("-generic");
  if (generic == std::string::npos) return target == gpu;
  if (target == "gfx9-generic") return gpu.rfind("gfx90", 0) == 0 && gpu[5] != '8' && gpu[5] != 'a';
  if (target == "gfx9-4-generic" && gpu == "gfx950") return true;
  std::string family = target.substr(0, generic);
  family.erase(std::remove(family.begin(), family.end(), '-'), family.end());
  return gpu.rfind(family, 0) == 0;
}

std::shared_ptr<void> OpenLibrary(const void* image) {
  const size_t bytes = ImageBytes(image);
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "hipsim-XXXXXX";
  const int file = mkstemp(path.data());
  const bool written = file >= 0 && write(file, image, bytes) == static_cast<ssize_t>(bytes);
  close(file);
  void* library = written ? dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  unlink(path.c_str());
  if (!written) throw Failure{hipErrorInvalidImage, "cannot write " + path + "; set TMPDIR"};
  if (!library) throw Failure{hipErrorInvalidImage, dlerror()};
  return {library, dlclose};
}

}  // namespace

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return Call([&] {
    RefuseUnlessModeAllows("loading a module");
    const int device = CurrentDevice();
    const auto library = OpenLibrary(image);
    const auto* target = static_cast<const char*>(dlsym(library.get(), "hipsim_target"));
    if (!target || !RunsOn(target, TheMachine().gpus[device].architecture)) {
      throw Failure{hipErrorNoBinaryForGpu};
    }
    ++TheMachine().counters.module_loads;
    ++TheMachine().counters.modules_in_use;
    *module = new ihipModule_t{library, device};
  });
}

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
  std::ostringstream image;
  if (!(image << std::ifstream(path, std::ios::binary).rdbuf())) {
    return Report({hipErrorFileNotFound});
  }
  return hipModuleLoadData(module, image.str().c_str());
}

hipError_t hipModuleUnload(hipModule_t module) {
  return Call([&] {
    delete module;
    --TheMachine().counters.modules_in_use;
  });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return Call([&] {
    void* library = module->library.get();
    const void* kernel = dlsym(library, (std::string("hipsim_kernel_") + name).c_str());
    if (!kernel) throw Failure{hipErrorNotFound};
    const ihipModuleSymbol_t symbol{module->library,
                                    static_cast<const Kernel*>(kernel),
                                    static_cast<WorkItem*>(dlsym(library, "hipsim_item")),
                                    name,
                                    module->device,
                                    module->loaded};
    *function = &module->functions.try_emplace(name, symbol).first->second;
  });
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* /*pointer*/, size_t* /*bytes*/,
                              hipModule_t /*module*/, const char* /*name*/) {
  return Report({hipErrorNotSupported, "globals of a code object are not simulated"});
}
