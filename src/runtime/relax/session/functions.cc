// Sessions as packed functions, which is how Python and tvm_miopen_session.h reach them.
#include <tvm/ffi/container/shape.h>

#include <memory>

#include "library_file.h"
#include "runtime/common/tvm_ffi.h"
#include "session.h"

namespace tvm_miopen::session {
namespace {

using Fields = ffi::Map<ffi::String, ffi::Any>;

Fields FieldsOf(const Status& status) {
  return {{"mode", status.reason.empty() ? "graph" : "ordinary"},
          {"reason", status.reason},
          {"graphs", status.graphs},
          {"replays", status.replays},
          {"streams", status.streams},
          {"device_bytes", status.device_bytes}};
}

// The session ends with the last of the functions in the result.
Fields Open(const Library& library, int device, const GraphOptions& graphs) {
  const auto session = std::make_shared<Session>(library.module, device, graphs);
  const auto run = [session, signature = library.signature](
                       const NamedTensors& inputs, const NamedTensors& out, bool on_device) {
    return WithTvmErrors([&] {
      Request request = signature.Arrange(inputs, out, session->device());
      if (on_device) request.output_device = session->device();
      return signature.Name(session->Run(request));
    });
  };
  const auto queue = [session, signature = library.signature](
                         const NamedTensors& inputs, const NamedTensors& weights,
                         const NamedTensors& out, int64_t stream) {
    WithTvmErrors([&] {
      Request request = signature.ArrangeForQueue(inputs, weights, out, session->device());
      request.queue_on = reinterpret_cast<void*>(stream);
      session->Run(request);
    });
  };
  return {
      {"inputs", library.signature.inputs},
      {"outputs", library.signature.outputs},
      {"run", ffi::Function::FromTyped(run)},
      {"queue", ffi::Function::FromTyped(queue)},
      {"status", ffi::Function::FromTyped([session] { return FieldsOf(session->status()); })},
      {"close", ffi::Function::FromTyped([session] { WithTvmErrors([&] { session->Close(); }); })}};
}

Fields OpenFile(const std::string& path, int device, int64_t max_graphs, const ffi::Any& replay) {
  return WithTvmErrors(
      [&] { return Open(OpenLibrary(path), device, {max_graphs, replay.as<bool>()}); });
}

Fields OpenModule(const ffi::Module& module, const ffi::Array<Spec>& inputs,
                  const ffi::Array<Spec>& outputs, int device, int64_t max_graphs,
                  const ffi::Any& replay) {
  return WithTvmErrors(
      [&] { return Open({module, {inputs, outputs}}, device, {max_graphs, replay.as<bool>()}); });
}

// NumPy's own DLPack has neither bfloat16 nor read-only arrays.
ffi::Tensor BorrowHostMemory(int64_t address, const ffi::Shape& shape, DLDataType type) {
  return Borrow(reinterpret_cast<void*>(address), shape, type, kHost);
}

ffi::Tensor BorrowGpuMemory(int64_t address, const ffi::Shape& shape, DLDataType type, int device) {
  return Borrow(reinterpret_cast<void*>(address), shape, type, {kDLROCM, device});
}

// Returns the GPU that was the thread's current one.
int ExchangeDevice(int device) {
  return WithTvmErrors([&] {
    const CallScope call;
    const int previous = CurrentDevice();
    if (previous != device) TVM_MIOPEN_CALL_HIP(hipSetDevice, device);
    return previous;
  });
}

int64_t Address(const ffi::Tensor& tensor) { return reinterpret_cast<int64_t>(AddressOf(tensor)); }

ffi::String NameOfType(const ffi::Tensor& tensor) {
  return ffi::DLDataTypeToString(tensor.dtype());
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterIfAbsent("tvm_miopen_fix.session.type_name", ffi::Function::FromTyped(NameOfType));
  RegisterIfAbsent("tvm_miopen_fix.session.open_file", ffi::Function::FromTyped(OpenFile));
  RegisterIfAbsent("tvm_miopen_fix.session.open_module", ffi::Function::FromTyped(OpenModule));
  RegisterIfAbsent("tvm_miopen_fix.session.borrow", ffi::Function::FromTyped(BorrowHostMemory));
  RegisterIfAbsent("tvm_miopen_fix.session.borrow_gpu", ffi::Function::FromTyped(BorrowGpuMemory));
  RegisterIfAbsent("tvm_miopen_fix.session.exchange_device",
                   ffi::Function::FromTyped(ExchangeDevice));
  RegisterIfAbsent("tvm_miopen_fix.session.address", ffi::Function::FromTyped(Address));
}

}  // namespace
}  // namespace tvm_miopen::session
