// Defining and calling TVM's packed functions through its C API.
#ifndef TVM_MIOPEN_PACKED_FUNCTION_H_
#define TVM_MIOPEN_PACKED_FUNCTION_H_

#include <dlpack/dlpack.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "tvm_c_api.h"

namespace tvm_miopen::relay {

struct Value {
  TVMValue value{};
  int type_code = kNull;
};

Value IntValue(int64_t number);
Value TextValue(const char* text);
Value PointerValue(void* pointer);

struct Release {
  void operator()(void* object) const { TVMObjectFree(object); }
};
// Owns a reference to one of TVM's objects, modules or functions.
using Reference = std::unique_ptr<void, Release>;

Value FunctionValue(const Reference& function);

inline void* DataOf(const DLTensor& tensor) {
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

// One call of a packed function. An argument that is missing or of another type throws Error.
class Call {
 public:
  Call(const char* function, const TVMValue* values, const int* type_codes, int count, void* result)
      : function_(function),
        values_(values),
        type_codes_(type_codes),
        count_(count),
        result_(result) {}

  int count() const { return count_; }
  void ExpectCount(int expected) const;

  int64_t Int(int index) const {
    if (TypeAt(index) != kInt) return Bool(index);
    return values_[index].v_int64;
  }
  const DLTensor& Tensor(int index) const {
    // The handle of an NDArray points at its DLTensor.
    if (TypeAt(index) != kDLTensor && TypeAt(index) != kNDArray) RefuseArgument(index, "a tensor");
    return *static_cast<const DLTensor*>(values_[index].v_handle);
  }
  Value Any(int index) const;  // It borrows what it refers to.
  void* Pointer(int index) const;
  std::string Text(int index) const;  // Also spells out an integer.

  void Return(Value result) const;  // TVM takes a copy, or a reference of its own.

 private:
  int TypeAt(int index) const { return index < count_ ? type_codes_[index] : kNull; }
  bool Bool(int index) const;
  [[noreturn]] void RefuseArgument(int index, const char* expected) const;

  const char* function_;
  const TVMValue* values_;
  const int* type_codes_;
  int count_;
  void* result_;
};

// `name` is for errors, and must be a literal.
Reference MakeFunction(const char* name, std::function<void(const Call&)> body);

// Takes the place of any function of that name. `name` must be a literal.
void Register(const char* name, void (*body)(const Call&));

// Null if TVM has no such function. The handle stays valid for the life of the process.
void* FindFunction(const char* name);

// Throws TVM's last error unless `status` is zero. One that began as ours comes back as it was.
void Check(int status);

template <typename... Values>
Value Invoke(void* function, Values... arguments) {
  std::array<TVMValue, sizeof...(Values)> values{arguments.value...};
  std::array<int, sizeof...(Values)> type_codes{arguments.type_code...};
  Value result;
  Check(TVMFuncCall(function, values.data(), type_codes.data(), sizeof...(Values), &result.value,
                    &result.type_code));
  return result;
}

}  // namespace tvm_miopen::relay

#endif  // TVM_MIOPEN_PACKED_FUNCTION_H_
