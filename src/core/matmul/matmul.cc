// Matmul: a batch of row-major products as one call of rocBLAS.
#include <algorithm>

#include "core/matmul/handles.h"
#include "core/operators.h"
#include "core/rocm/device.h"
#include "core/rocm/rocblas_api.h"
#include "core/support/messages.h"
#include "core/support/process.h"
#include "core/support/tensors.h"

namespace tvm_miopen {
namespace {

// A tensor seen as a batch of row-major matrices, after any transposition.
struct Matrices : DeviceTensor {
  Matrices(const char* name, const MatmulOperand& operand)
      : DeviceTensor(name, operand.tensor), transposed(operand.transposed) {
    if (shape.rank < 2) Refuse("The ", name, " has shape ", shape.ToString(), "; it needs 2 axes.");
    rows = shape[shape.rank - (transposed ? 1 : 2)];
    columns = shape[shape.rank - (transposed ? 2 : 1)];
    for (int axis = 0; axis < shape.rank - 2; ++axis) count *= shape[axis];
    if (std::max({rows, columns, count}) > kMaxMiopenSize) {
      Refuse("The ", name, " has shape ", shape.ToString(), ", past rocBLAS's 32-bit limit.");
    }
  }

  rocblas::DataType RocblasType() const {
    if (type == miopen::DataType::kFloat) return rocblas::DataType::kFloat;
    if (type == miopen::DataType::kHalf) return rocblas::DataType::kHalf;
    if (type == miopen::DataType::kBFloat16) return rocblas::DataType::kBFloat16;
    Refuse("The ", name, " has type ", TypeName(type),
           "; it must be float32, float16 or bfloat16.");
  }

  rocblas::Operation operation() const {
    return transposed ? rocblas::Operation::kTranspose : rocblas::Operation::kNone;
  }
  int row_stride() const { return std::max(static_cast<int>(shape[shape.rank - 1]), 1); }
  int64_t matrix_stride() const { return count == 1 ? 0 : rows * columns; }

  bool transposed;
  int64_t count = 1;
  int64_t rows;
  int64_t columns;
};

void CheckFactors(const Matrices& a, const Matrices& b, const Matrices& y) {
  a.RequireDeviceOf(y);
  b.RequireDeviceOf(y);
  const auto fits_batch = [&](const Matrices& x) { return x.count == 1 || x.count == y.count; };
  if (a.columns != b.rows || a.rows != y.rows || b.columns != y.columns || !fits_batch(a) ||
      !fits_batch(b)) {
    Refuse("The product of ", a.shape.ToString(), a.transposed ? " transposed" : "", " and ",
           b.shape.ToString(), b.transposed ? " transposed" : "", " cannot have shape ",
           y.shape.ToString(), ".");
  }
  if (a.type != b.type || (y.type != a.type && y.type != miopen::DataType::kFloat)) {
    Refuse("rocBLAS has no product of ", TypeName(a.type), " and ", TypeName(b.type), " in ",
           TypeName(y.type), ".");
  }
  if (y.Overlaps(a) || y.Overlaps(b)) Refuse("The product overlaps one of its factors.");
}

// rocBLAS is column-major, so it computes the transpose: b first, then a.
void QueueGemm(rocblas::Handle* handle, const Matrices& a, const Matrices& b, const Matrices& y) {
  // Against one matrix, a whole batch is one tall product.
  const bool tall =
      b.count == 1 && a.count == y.count && !a.transposed && y.count * y.rows <= kMaxMiopenSize;
  const auto rows = static_cast<int>(tall ? y.count * y.rows : y.rows);
  const auto batches = static_cast<int>(tall ? 1 : y.count);
  const float one = 1;
  const float zero = 0;
  TVM_MIOPEN_ROCBLAS_CALL(rocblas_gemm_strided_batched_ex, handle, b.operation(), a.operation(),
                          static_cast<int>(y.columns), rows, static_cast<int>(a.columns), &one,  //
                          b.data, b.RocblasType(), b.row_stride(), b.matrix_stride(),            //
                          a.data, a.RocblasType(), a.row_stride(), a.matrix_stride(), &zero,     //
                          y.data, y.RocblasType(), y.row_stride(), y.matrix_stride(),            //
                          y.data, y.RocblasType(), y.row_stride(), y.matrix_stride(),            //
                          batches, rocblas::DataType::kFloat, rocblas::Algorithm::kStandard, 0, 0);
}

}  // namespace

void Matmul(const MatmulOperand& a, const MatmulOperand& b, const DLTensor& y, void* stream) {
  const Matrices left("left factor", a);
  const Matrices right("right factor", b);
  const Matrices product("product", {y, false});
  CheckFactors(left, right, product);
  if (product.elements == 0) return;

  const CallScope call;
  const DeviceScope scope(product.device);
  WithRocblasHandle(product.device, stream,
                    [&](rocblas::Handle* handle) { QueueGemm(handle, left, right, product); });
}

}  // namespace tvm_miopen
