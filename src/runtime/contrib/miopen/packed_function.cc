#include "packed_function.h"

#include <cstring>
#include <exception>
#include <optional>
#include <utility>

#include "core/support/messages.h"

namespace tvm_miopen::relay {
namespace {

struct Definition {
  const char* name;
  std::function<void(const Call&)> body;
};

// TVM passes on only the words of an error, inside a trace of its own.
thread_local std::optional<Error> last_reported;

// TVM chooses the Python exception by the word that a message starts with.
int ReportToTvm(const char* kind, const char* message) {
  TVMAPISetLastError((std::string(kind) + ": " + message).c_str());
  return -1;
}

int Dispatch(TVMValue* values, int* type_codes, int count, void* result, void* resource) {
  const auto& definition = *static_cast<const Definition*>(resource);
  try {
    definition.body(Call(definition.name, values, type_codes, count, result));
    return 0;
  } catch (const Error& error) {
    last_reported = error;
    return ReportToTvm(error.kind_name(), error.what());
  } catch (const std::exception& error) {
    return ReportToTvm("RuntimeError", error.what());
  }
}

}  // namespace

Value IntValue(int64_t number) {
  Value result{{}, kInt};
  result.value.v_int64 = number;
  return result;
}

Value TextValue(const char* text) {
  Value result{{}, kString};
  result.value.v_str = text;
  return result;
}

Value PointerValue(void* pointer) {
  Value result{{}, kOpaqueHandle};
  result.value.v_handle = pointer;
  return result;
}

Value FunctionValue(const Reference& function) {
  return {PointerValue(function.get()).value, kFunction};
}

Value Call::Any(int index) const {
  if (index >= count_) RefuseArgument(index, "given");
  return {values_[index], type_codes_[index]};
}

void Call::ExpectCount(int expected) const {
  if (count_ != expected) Refuse(function_, " takes ", expected, " arguments, not ", count_, ".");
}

bool Call::Bool(int index) const {
  if (TypeAt(index) != kBool) RefuseArgument(index, "an integer");
  return static_cast<uint8_t>(values_[index].v_int64) != 0;
}

void* Call::Pointer(int index) const {
  if (TypeAt(index) != kOpaqueHandle || values_[index].v_handle == nullptr) {
    RefuseArgument(index, "a pointer");
  }
  return values_[index].v_handle;
}

std::string Call::Text(int index) const {
  if (TypeAt(index) == kInt || TypeAt(index) == kBool) return std::to_string(Int(index));
  if (TypeAt(index) != kString) RefuseArgument(index, "a string");
  return values_[index].v_str;
}

void Call::Return(Value result) const {
  Check(TVMCFuncSetReturn(result_, &result.value, &result.type_code, 1));
}

void Call::RefuseArgument(int index, const char* expected) const {
  Refuse("Argument ", index, " of ", function_, " must be ", expected, ".");
}

Reference MakeFunction(const char* name, std::function<void(const Call&)> body) {
  void* function = nullptr;
  Check(TVMFuncCreateFromCFunc(
      Dispatch, new Definition{name, std::move(body)},
      [](void* definition) { delete static_cast<Definition*>(definition); }, &function));
  return Reference(function);
}

void Register(const char* name, void (*body)(const Call&)) {
  Check(TVMFuncRegisterGlobal(name, MakeFunction(name, body).get(), /*replace=*/1));
}

void* FindFunction(const char* name) {
  void* function = nullptr;
  Check(TVMFuncGetGlobal(name, &function));
  return function;
}

void Check(int status) {
  if (status == 0) return;
  const char* const message = TVMGetLastError();
  const std::optional<Error> ours = std::exchange(last_reported, std::nullopt);
  if (ours && std::strstr(message, ours->what()) != nullptr) throw Error(*ours);
  Fail(message);
}

}  // namespace tvm_miopen::relay
