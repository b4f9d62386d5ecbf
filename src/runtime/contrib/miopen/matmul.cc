// Matrix products. They also replace TVM's rocBLAS module, which ignores the current stream, and
// ends the process on any error.
#include "core/operators.h"
#include "entry_points.h"
#include "packed_function.h"
#include "runtime/common/function_names.h"
#include "tvm_versions.h"

namespace tvm_miopen::relay {
namespace {

// (a, b, y, transpose_a, transpose_b)
void Multiply(const Call& call) {
  call.ExpectCount(5);
  Matmul({call.Tensor(0), call.Int(3) != 0}, {call.Tensor(1), call.Int(4) != 0}, call.Tensor(2),
         CurrentStream());
}

}  // namespace

void RegisterProducts() {
  Register(kMatmulFunction, Multiply);
  Register("tvm.contrib.rocblas.matmul", Multiply);
  Register("tvm.contrib.rocblas.batch_matmul", Multiply);
}

}  // namespace tvm_miopen::relay
