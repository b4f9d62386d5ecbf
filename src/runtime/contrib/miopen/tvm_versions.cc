#include "tvm_versions.h"

#include "core/support/messages.h"

// ROCMThreadEntry::ThreadLocal(), whose result begins with the stream in every version. Null where
// TVM has no ROCm runtime, or keeps it private (HIDE_PRIVATE_SYMBOLS) and we are not built in.
extern "C" __attribute__((weak, visibility("default"))) void** RocmThreadEntry() __asm__(
    "_ZN3tvm7runtime15ROCMThreadEntry11ThreadLocalEv");

namespace tvm_miopen::relay {
namespace {

thread_local void* stream_that_we_set = nullptr;

// TVM has this function from 0.16.
void* FindStreamGetter() {
  void* getter = FindFunction("runtime.get_rocm_stream");
  if (getter == nullptr && FindFunction("device_api.rocm") != nullptr) {
    Warn("This TVM hides its current stream, so MIOpen runs on the default stream. To use others, ",
         "build TVM with HIDE_PRIVATE_SYMBOLS=OFF or with our CMake module.");
  }
  return getter;
}

// TVM's StringObj. The C API's own accessor would stop at the first zero byte.
struct StringObject {
  uint32_t type_index;
  int32_t references;
  void (*deleter)(void*);
  const char* data;
  uint64_t size;
};

}  // namespace

void* CurrentStream() {
  if (RocmThreadEntry != nullptr) return *RocmThreadEntry();
  static void* const getter = FindStreamGetter();
  return getter != nullptr ? Invoke(getter).value.v_handle : stream_that_we_set;
}

void SetCurrentStream(int device, void* stream) noexcept {
  TVMSetStream(kDLROCM, device, stream);  // It only stores it.
  stream_that_we_set = stream;
}

std::string CodeObjectOf(Value module) {
  static void* const getter = FindFunction("runtime.ModuleGetSource");
  const Value source = Invoke(getter, module, TextValue("hsaco"));
  if (source.type_code != kObject) return "";
  const Reference reference(source.value.v_handle);
  const auto& text = *static_cast<const StringObject*>(reference.get());
  return {text.data, text.size};
}

}  // namespace tvm_miopen::relay
