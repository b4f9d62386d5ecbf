#include "kernel.h"

#include <tvm/ffi/extra/c_env_api.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/memory/pool.h"
#include "core/rocm/kernel_recorder.h"
#include "core/support/messages.h"
#include "runtime/common/hip.h"

namespace tvm_miopen::rocm {
namespace {

constexpr std::array<std::string_view, 7> kLaunchTags = {"blockIdx.x",
                                                         "blockIdx.y",
                                                         "blockIdx.z",
                                                         "threadIdx.x",
                                                         "threadIdx.y",
                                                         "threadIdx.z",
                                                         "tirx.use_dyn_shared_memory"};
using LaunchSizes = std::array<unsigned, kLaunchTags.size()>;
constexpr size_t kFirstThreadSize = 3;
constexpr size_t kSharedBytes = 6;

constexpr size_t kMaxArgumentBytes = 4096;  // HIP's limit.
constexpr uint64_t kDefaultThreadLimit = 256;

size_t ArgumentBytes(const std::string& kernel, DLDataType type) {
  if (type.code == kDLOpaqueHandle) return sizeof(void*);
  const bool is_integer = type.code == kDLInt || type.code == kDLUInt || type.code == kDLBool;
  if (type.lanes != 1 || !(is_integer || (type.code == kDLFloat && type.bits >= 32))) {
    Refuse("The kernel ", kernel,
           " takes a value that is not a pointer, an integer, a float32 or a float64.");
  }
  return (type.bits + 7) / 8;
}

[[noreturn]] void ExplainFailedLaunch(hip::Status status, const std::string& kernel,
                                      const LaunchSizes& sizes) {
  const unsigned* block = &sizes[kFirstThreadSize];
  const uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
  try {
    hip::ThrowStatus(Text("Launching ", kernel).c_str(), status);
  } catch (const Error& error) {
    if (threads <= kDefaultThreadLimit) throw;
    Fail(error.what(), " The kernel has ", threads,
         " threads in a block, which needs a target whose max_num_threads is at least that.");
  }
}

hip::Status LaunchOrRecord(void* function, const LaunchSizes& sizes, void** extra, void* stream) {
  const auto [grid_x, grid_y, grid_z, x, y, z, shared_bytes] = sizes;
  if (KernelRecorder* recorder = KernelRecorder::Current()) {
    return recorder->Add(
        {{x, y, z}, extra, function, {grid_x, grid_y, grid_z}, nullptr, shared_bytes});
  }
  return Runtime().hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared_bytes,
                                         stream, nullptr, extra);
}

}  // namespace

Kernel::Kernel(std::shared_ptr<CodeObject> code, std::string name, const KernelSignature& signature)
    : code_(std::move(code)), name_(std::move(name)) {
  for (const DLDataType type : signature.argument_types) {
    const size_t bytes = std::clamp<size_t>(ArgumentBytes(name_, type), 1, sizeof(int64_t));
    const size_t aligned = (buffer_bytes_ + bytes - 1) / bytes * bytes;
    slots_.push_back(
        {aligned, bytes, type.code == kDLFloat && type.bits == 32, type.code == kDLOpaqueHandle});
    buffer_bytes_ = aligned + bytes;
  }
  if (buffer_bytes_ > kMaxArgumentBytes) Refuse("The kernel ", name_, " has too many arguments.");
  for (const std::string& tag : signature.launch_tags) {
    const auto* found = std::find(kLaunchTags.begin(), kLaunchTags.end(), tag);
    if (found == kLaunchTags.end()) {
      Refuse("The kernel ", name_, " asks for ", tag, ", which ROCm does not have.");
    }
    size_indices_.push_back(found - kLaunchTags.begin());
  }
}

void Kernel::Launch(const TVMFFIAny* arguments, size_t count) {
  if (const size_t expected = slots_.size() + size_indices_.size(); count != expected) {
    Refuse("The kernel ", name_, " takes ", expected, " arguments, not ", count, ".");
  }
  LaunchSizes sizes = {1, 1, 1, 1, 1, 1, 0};
  for (size_t i = 0; i < size_indices_.size(); ++i) {
    const int64_t size = arguments[slots_.size() + i].v_int64;
    if (size <= 0 && size_indices_[i] != kSharedBytes) return;  // An empty tensor.
    if (size > UINT32_MAX) Refuse("The grid of the kernel ", name_, " is past HIP's 32-bit limit.");
    sizes[size_indices_[i]] = static_cast<unsigned>(size);
  }

  alignas(int64_t) std::array<char, kMaxArgumentBytes> buffer;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.is_float32) {
      const auto value = static_cast<float>(arguments[i].v_float64);
      std::memcpy(&buffer[slot.offset], &value, sizeof(value));
    } else {
      std::memcpy(&buffer[slot.offset], &arguments[i].v_int64, slot.bytes);
    }
  }
  size_t buffer_bytes = buffer_bytes_;
  std::array<void*, 5> extra = {reinterpret_cast<void*>(kLaunchBufferPointer), buffer.data(),
                                reinterpret_cast<void*>(kLaunchBufferSize), &buffer_bytes,
                                reinterpret_cast<void*>(kLaunchEnd)};

  int device = 0;
  TVM_MIOPEN_CALL_HIP(hipGetDevice, &device);
  void* stream = TVMFFIEnvGetStream(kDLROCM, device);
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].is_pointer) pool::NoteUse(arguments[i].v_ptr, stream);
  }
  const hip::Status status = LaunchOrRecord(FunctionOn(device), sizes, extra.data(), stream);
  if (status != hip::Status::kSuccess) ExplainFailedLaunch(status, name_, sizes);
}

void* Kernel::FunctionOn(int device) {
  if (device >= kCachedDevices) return code_->Function(device, name_);
  void* function = functions_[device].load(std::memory_order_acquire);
  if (function == nullptr) {
    function = code_->Function(device, name_);
    functions_[device].store(function, std::memory_order_release);
  }
  return function;
}

}  // namespace tvm_miopen::rocm
