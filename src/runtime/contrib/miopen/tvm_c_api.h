// The part of TVM's C API that we call, which is the same from TVM 0.14 to 0.19. It is declared
// here because pip builds this library without seeing the TVM that will load it.
#ifndef TVM_MIOPEN_TVM_C_API_H_
#define TVM_MIOPEN_TVM_C_API_H_

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

union TVMValue {
  int64_t v_int64;
  double v_float64;
  void* v_handle;
  const char* v_str;
};

using TVMPackedCFunc = int (*)(TVMValue* values, int* type_codes, int count, void* result,
                               void* resource);

const char* TVMGetLastError();
void TVMAPISetLastError(const char* message);
int TVMCFuncSetReturn(void* result, TVMValue* value, int* type_code, int count);
int TVMFuncCreateFromCFunc(TVMPackedCFunc body, void* resource, void (*finalizer)(void*),
                           void** function);
int TVMFuncRegisterGlobal(const char* name, void* function, int replace);
int TVMFuncGetGlobal(const char* name, void** function);
int TVMFuncCall(void* function, TVMValue* values, int* type_codes, int count, TVMValue* result,
                int* result_type_code);
int TVMModGetFunction(void* module, const char* name, int search_imports, void** function);
int TVMSetStream(int device_type, int device, void* stream);
int TVMArrayFree(void* array);
int TVMObjectFree(void* object);

}  // extern "C"
#pragma GCC visibility pop

namespace tvm_miopen::relay {

// TVM's TVMArgTypeCode.
enum TypeCode : int {
  kInt = 0,
  kOpaqueHandle = 3,
  kNull = 4,
  kDLTensor = 7,
  kObject = 8,
  kFunction = 10,
  kString = 11,
  kNDArray = 13,
  kBool = 15,  // From TVM 0.18. Before that, booleans arrive as kInt.
};

}  // namespace tvm_miopen::relay

#endif  // TVM_MIOPEN_TVM_C_API_H_
