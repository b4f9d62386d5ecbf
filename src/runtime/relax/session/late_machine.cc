#include "late_machine.h"

#include <tvm/ffi/cast.h>

#include <optional>
#include <utility>

#include "executable.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen::session {
namespace {

class LateMachineObj final : public ffi::ModuleObj {
 public:
  explicit LateMachineObj(LibraryForDevice load) : load_(std::move(load)) {}

  const char* kind() const override { return "tvm_miopen_fix.late_machine"; }

  ffi::Optional<ffi::Function> GetFunction(const ffi::String& name) override {
    if (machine_) return (*machine_)->GetFunction(name);
    return ffi::Function::FromPacked([this, alive = ffi::GetRef<ffi::Module>(this), name](
                                         ffi::PackedArgs arguments, ffi::Any* result) {
      WithTvmErrors([&] { Call(name, arguments, result); });
    });
  }

 private:
  void Call(const ffi::String& name, ffi::PackedArgs arguments, ffi::Any* result) {
    if (!machine_) {
      if (name != "vm_initialization" || arguments.size() < 2) {
        Refuse("Call vm_initialization with the GPU before ", name, ".");
      }
      const auto kind = static_cast<DLDeviceType>(arguments[0].cast<int>());
      const ffi::Module library = load_({kind, arguments[1].cast<int>()});
      machine_ = FunctionOf(library, "vm_load_executable")().cast<ffi::Module>();
    }
    FunctionOf(*machine_, name.c_str()).CallPacked(arguments, result);
  }

  const LibraryForDevice load_;
  std::optional<ffi::Module> machine_;
};

}  // namespace

ffi::Module LateMachine(LibraryForDevice load) {
  return ffi::Module(ffi::make_object<LateMachineObj>(std::move(load)));
}

}  // namespace tvm_miopen::session
