// The functions that libraries exported by TVM 0.25 and later call by name.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>

#include "core/memory/pool.h"
#include "core/operators.h"
#include "core/support/messages.h"
#include "runtime/common/control.h"
#include "runtime/common/conv_arguments.h"
#include "runtime/common/function_names.h"
#include "runtime/common/tvm_ffi.h"

namespace tvm_miopen {
namespace {

namespace ffi = tvm::ffi;

// Inputs, then an output and integers in either order: Relax passes the output last.
class Arguments {
 public:
  Arguments(const ffi::AnyView* values, int count, int inputs) : values_(values) {
    if (count <= inputs) Refuse("Expected ", inputs + 1, " tensors but got ", count, " arguments.");
    const bool output_last = values[count - 1].type_index() != ffi::TypeIndex::kTVMFFIInt &&
                             values[count - 1].type_index() != ffi::TypeIndex::kTVMFFIBool;
    output_ = &Tensor(values[output_last ? count - 1 : inputs]);
    integers_ = values + inputs + (output_last ? 0 : 1);
    integer_count_ = count - inputs - 1;
    stream_ = TVMFFIEnvGetStream(kDLROCM, output_->device.device_id);
    pool::NoteUse(output_->data, stream_);
    for (int index = 0; index < inputs; ++index) pool::NoteUse(input(index).data, stream_);
  }

  const DLTensor& input(int index) const { return Tensor(values_[index]); }
  const DLTensor& output() const { return *output_; }
  int64_t integer(int index) const { return integers_[index].cast<int64_t>(); }
  int integer_count() const { return integer_count_; }

  void RequireIntegers(int count, const char* meaning) const {
    if (integer_count_ != count)
      Refuse("Expected ", meaning, " but got ", integer_count_, " integers.");
  }

  void* stream() const { return stream_; }

 private:
  static const DLTensor& Tensor(const ffi::AnyView& value) {
    const auto tensor = value.try_cast<DLTensor*>();
    if (!tensor || !*tensor) Refuse("Expected a tensor but got ", value.GetTypeKey(), ".");
    return **tensor;
  }

  const ffi::AnyView* values_;
  const DLTensor* output_;
  const ffi::AnyView* integers_;
  int integer_count_;
  void* stream_;
};

void Convolve(const Arguments& arguments) {
  const int count = ValidConvIntegerCount(arguments.integer_count());
  arguments.RequireIntegers(count,
                            "transposed, channels_last, groups, and for each of 1 to 3 axes a "
                            "stride, padding, dilation and output padding");
  const ConvParams params =
      ConvParamsFrom(count, [&](int index) { return arguments.integer(index); });
  ConvForward(params, arguments.input(0), arguments.input(1), arguments.output(),
              arguments.stream());
}

template <SoftmaxKind kKind>
void Softmax(const Arguments& arguments) {
  arguments.RequireIntegers(1, "an axis");
  SoftmaxForward(kKind, arguments.integer(0), arguments.input(0), arguments.output(),
                 arguments.stream());
}

void Multiply(const Arguments& arguments) {
  arguments.RequireIntegers(2, "transpose_a and transpose_b");
  Matmul({arguments.input(0), arguments.integer(0) != 0},
         {arguments.input(1), arguments.integer(1) != 0}, arguments.output(), arguments.stream());
}

void RegisterOperator(const char* name, int inputs, void (*run)(const Arguments&)) {
  RegisterIfAbsent(name,
                   ffi::Function::FromPacked([=](const ffi::AnyView* values, int count, ffi::Any*) {
                     UsingRocm([&] { run(Arguments(values, count, inputs)); });
                   }));
}

template <typename Result, typename... Texts>
ffi::Function Packed(Result (*function)(const Texts&...)) {
  return ffi::Function::FromTyped([function](const Texts&... arguments) {
    return WithTvmErrors([&] { return function(arguments...); });
  });
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterOperator(kConvFunction, 2, Convolve);
  RegisterOperator(kMatmulFunction, 2, Multiply);
  RegisterOperator(kSoftmaxFunction, 1, Softmax<SoftmaxKind::kPlain>);
  RegisterOperator(kLogSoftmaxFunction, 1, Softmax<SoftmaxKind::kLog>);

  // The C API again, for use over RPC.
  control::ForEachFunction(
      [](const char* name, auto function) { RegisterIfAbsent(name, Packed(function.kPointer)); });
}

}  // namespace
}  // namespace tvm_miopen
