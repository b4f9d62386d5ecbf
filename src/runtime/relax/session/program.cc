#include "program.h"

#include <tvm/runtime/vm/vm.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/support/messages.h"
#include "core/support/parsing.h"
#include "executable.h"
#include "runtime/common/function_names.h"
#include "runtime/common/hip.h"
#include "variants.h"

namespace tvm_miopen::session {
namespace {

constexpr const char* kForgetFunction = "tvm_miopen_fix.forget";

// These look only at shapes and types, or queue kernels. A name stands for all that start with it.
constexpr std::array<std::string_view, 20> kReplayable = {
    kConvFunction,
    kSoftmaxFunction,
    kLogSoftmaxFunction,
    kMatmulFunction,
    kLayerFunction,
    kIndexFlagFunction,
    kOverflowFlagFunction,
    "runtime.TVMTensorCreateView",
    "vm.builtin.alloc_",
    "vm.builtin.call_tir_dyn",
    "vm.builtin.check_",
    "vm.builtin.copy",
    "vm.builtin.ensure_zero_offset",
    "vm.builtin.invoke_closure",
    "vm.builtin.make_",
    "vm.builtin.match_",
    "vm.builtin.null_value",
    "vm.builtin.reshape",
    "vm.builtin.shape_of",
    "vm.builtin.tuple_",
};

std::string FindHostFunction(const vm::VMExecutable& executable) {
  for (const vm::VMFuncInfo& function : executable.func_table) {
    const auto is_prefix = [&](std::string_view start) {
      return function.name.rfind(start, 0) == 0;
    };
    const auto defines_it = [&](const ffi::Any& import) {
      return import.cast<ffi::Module>()->GetFunction(function.name, true).has_value();
    };
    if (function.kind == vm::VMFuncInfo::FuncKind::kPackedFunc &&
        std::none_of(kReplayable.begin(), kReplayable.end(), is_prefix) &&
        std::none_of(executable.imports().begin(), executable.imports().end(), defines_it)) {
      return function.name;
    }
  }
  return "";
}

bool CallsLibraries(const vm::VMExecutable& executable) {
  const auto& functions = executable.func_table;
  return std::any_of(functions.begin(), functions.end(), [](const vm::VMFuncInfo& function) {
    return IsOneOf(function.name,
                   {kConvFunction, kMatmulFunction, kSoftmaxFunction, kLogSoftmaxFunction});
  });
}

// A machine copies each constant to its device, unless it is there already.
size_t MoveWeightsTo(DLDevice device, vm::VMExecutable& executable) {
  size_t bytes = 0;
  for (ffi::Any& constant : executable.constants) {
    const auto weight = constant.as<ffi::Tensor>();
    if (!weight) continue;
    const ffi::Tensor moved = EmptyLike(*weight, device);
    QueueCopy(*weight, moved, nullptr);
    TVM_MIOPEN_CALL_RUNTIME(hipStreamSynchronize, nullptr);
    bytes += BytesOf(moved);
    constant = moved;
  }
  return bytes;
}

// A machine holds on to the last result that it returned. Calling a function that returns its
// argument is the only way to make it let go.
void AddForgetFunction(vm::VMExecutable& executable) {
  vm::VMFuncInfo function{};
  function.kind = vm::VMFuncInfo::FuncKind::kVMFunc;
  function.name = kForgetFunction;
  function.start_instr = static_cast<vm::Index>(executable.instr_offset.size());
  function.end_instr = function.start_instr + 1;
  function.num_args = function.register_file_size = 1;
  executable.func_map[kForgetFunction] = static_cast<vm::Index>(executable.func_table.size());
  executable.func_table.push_back(std::move(function));
  executable.instr_offset.push_back(static_cast<vm::Index>(executable.instr_data.size()));
  executable.instr_data.push_back(static_cast<vm::ExecWord>(vm::Opcode::Ret));
  executable.instr_data.push_back(0);
}

// Our own words in the error that TVM raises for a failed check of sizes. They have a line to
// themselves, or stand between two " ~~ " in the libraries of release 0.1.
std::optional<std::string> FailedSizeCheck(const std::string& message) {
  constexpr std::string_view kEnd = " is not true.";
  constexpr std::string_view kMark = " ~~ ";
  const size_t end = message.rfind(kEnd);
  if (end == std::string::npos) return std::nullopt;
  const size_t line = message.rfind('\n', end) + 1;  // 0 if it is the first.
  const size_t mark = message.find(kMark, line);
  const bool is_marked = message.compare(end + kEnd.size(), kMark.size(), kMark) == 0 && mark < end;
  const size_t start = is_marked ? mark + kMark.size() : line;
  return message.substr(start, end + kEnd.size() - start);
}

}  // namespace

Program::Program(ffi::Module library, DLDevice device)
    : library_(VariantFor(std::move(library), device)), device_(device) {
  vm::VMExecutable& executable = ExecutableOf(library_);
  host_function_ = FindHostFunction(executable);
  calls_libraries_ = CallsLibraries(executable);
  has_contests_ = executable.func_map.count(kLayerFunction) != 0;
  weight_bytes_ = MoveWeightsTo(device, executable);
  AddForgetFunction(executable);
}

Machine::Machine(const Program& program) {
  constexpr int kPooled = tvm::runtime::memory::kPooled;
  const auto machine = FunctionOf(program.library(), "vm_load_executable")().cast<ffi::Module>();
  FunctionOf(machine, "vm_initialization")(int{kDLROCM}, program.device().device_id, kPooled,
                                           int{kDLCPU}, 0, kPooled);
  main_ = FunctionOf(machine, "main");
  forget_ = FunctionOf(machine, kForgetFunction);
}

Tensors Machine::Run(const Tensors& inputs) const {
  const std::vector<ffi::AnyView> arguments(inputs.begin(), inputs.end());
  ffi::Any result;
  try {
    main_.CallPacked(arguments.data(), static_cast<int32_t>(arguments.size()), &result);
  } catch (const ffi::Error& error) {
    forget_(nullptr);
    if (const auto text = FailedSizeCheck(error.message()))
      throw ffi::Error(error.kind(), *text, "");
    throw;
  } catch (...) {
    forget_(nullptr);
    throw;
  }
  forget_(nullptr);
  if (const auto tensor = result.as<ffi::Tensor>()) return {*tensor};
  const auto tuple = result.cast<ffi::Array<ffi::Tensor>>();
  return {tuple.begin(), tuple.end()};
}

}  // namespace tvm_miopen::session
