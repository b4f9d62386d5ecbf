// Stand-in for librocblas: matrix products on OpenBLAS, queued on the simulated device.
#include <rocblas/rocblas.h>

#include <cstdlib>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <vector>

#include "hip/memory.h"
#include "hip/queue.h"

extern "C" void cblas_sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k,
                            float alpha, const float* a, int lda, const float* b, int ldb,
                            float beta, float* c, int ldc);

struct _rocblas_handle {  // NOLINT(bugprone-reserved-identifier): rocBLAS's name
  int device;
  size_t workspace_bytes;
  void* workspace;
  hipStream_t stream = nullptr;
  rocblas_atomics_mode atomics = rocblas_atomics_allowed;
};

namespace {

using namespace hipsim;

struct BFloat16 {
  explicit BFloat16(float value) {
    uint32_t all = 0;
    std::memcpy(&all, &value, sizeof(all));
    bits = value != value ? 0x7FC0 : (all + 0x7FFF + (all >> 16 & 1)) >> 16;  // Ties go to even.
  }
  explicit operator float() const {
    const uint32_t all = uint32_t{bits} << 16;
    float value = 0;
    std::memcpy(&value, &all, sizeof(value));
    return value;
  }
  uint16_t bits;
};

// A batch of column-major matrices; rows and columns are those after any transposition.
struct Matrices {
  const void* data;
  int64_t rows, columns, leading, stride;
  bool transposed = false;
  bool as_bfloat16 = false;

  template <class T>
  T& At(int64_t batch, int64_t row, int64_t column) const {
    const int64_t offset = transposed ? row * leading + column : column * leading + row;
    return static_cast<T*>(const_cast<void*>(data))[batch * stride + offset];
  }

  template <class T>
  void MoveToBacking(int64_t batches, int device) {
    if (rows == 0 || columns == 0) return;
    if (leading < (transposed ? columns : rows)) {
      throw Failure{hipErrorInvalidValue, "a matrix product has a leading dimension too small"};
    }
    const size_t elements = &At<T>(batches - 1, rows - 1, columns - 1) - &At<T>(0, 0, 0) + 1;
    data = Backing(data, elements * sizeof(T), device, "a matrix product");
  }

  template <class T, class Wide>
  std::vector<Wide> Widened(int64_t batch) const {
    std::vector<Wide> values(rows * columns);
    for (int64_t index = 0; index < rows * columns; ++index) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here
      values[index] = static_cast<Wide>(At<T>(batch, index % rows, index / rows));
      if (as_bfloat16) {
        values[index] = static_cast<Wide>(float{BFloat16(static_cast<float>(values[index]))});
      }
    }
    return values;
  }
};

// d = alpha a b + beta c
struct Product {
  Matrices a, b, c, d;
  int batches;
  float alpha, beta;
};

void Sgemm(const Matrices& a, const Matrices& b, const Matrices& d, int batch, float alpha,
           float beta) {
  constexpr int kColumnMajor = 102;
  const auto operation = [](const Matrices& matrices) { return matrices.transposed ? 112 : 111; };
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  cblas_sgemm(kColumnMajor, operation(a), operation(b), narrow(d.rows), narrow(d.columns),
              narrow(a.columns), alpha, &a.At<float>(batch, 0, 0), narrow(a.leading),
              &b.At<float>(batch, 0, 0), narrow(b.leading), beta, &d.At<float>(batch, 0, 0),
              narrow(d.leading));
}

template <class In, class Out>
void Multiply(const Product& product, int batch) {
  const auto& [a, b, c, d, batches, alpha, beta] = product;
  if (std::is_same_v<In, float> && (c.data == d.data || beta == 0)) {
    return Sgemm(a, b, d, batch, alpha, beta);
  }
  // Integer sums can pass 2^24, where float stops being exact.
  using Wide = std::conditional_t<std::is_integral_v<In>, int32_t, float>;
  const int64_t m = d.rows, n = d.columns, k = a.columns;
  const std::vector<Wide> left = a.Widened<In, Wide>(batch), right = b.Widened<In, Wide>(batch);
  std::vector<Wide> sums(m * n);
  if constexpr (std::is_integral_v<In>) {
    for (int64_t index = 0; index < n * k; ++index) {
      for (int64_t row = 0; row < m; ++row) {
        sums[index / k * m + row] += left[index % k * m + row] * right[index];
      }
    }
  } else if (k > 0) {
    Sgemm({left.data(), m, k, m, 0}, {right.data(), k, n, k, 0}, {sums.data(), m, n, m, 0}, 0, 1,
          0);
  }
  for (int64_t index = 0; index < m * n; ++index) {
    Wide value = static_cast<Wide>(alpha) * sums[index];
    if (beta != 0) {
      value += static_cast<Wide>(beta) * static_cast<Wide>(c.At<Out>(batch, index % m, index / m));
    }
    d.At<Out>(batch, index % m, index / m) = static_cast<Out>(value);
  }
}

template <class In, class Out>
std::function<void()> Prepare(Product product, int device) {
  product.a.MoveToBacking<In>(product.batches, device);
  product.b.MoveToBacking<In>(product.batches, device);
  product.c.MoveToBacking<Out>(product.batches, device);
  product.d.MoveToBacking<Out>(product.batches, device);
  return [product] {
    for (int batch = 0; batch < product.batches; ++batch) Multiply<In, Out>(product, batch);
  };
}

auto* PreparerFor(rocblas_datatype in, rocblas_datatype out) {
  const bool to_float = out == rocblas_datatype_f32_r;
  decltype(&Prepare<float, float>) prepare = nullptr;
  if (in == rocblas_datatype_f32_r && to_float) prepare = Prepare<float, float>;
  if (in == rocblas_datatype_f16_r && to_float) prepare = Prepare<_Float16, float>;
  if (in == rocblas_datatype_f16_r && out == in) prepare = Prepare<_Float16, _Float16>;
  if (in == rocblas_datatype_bf16_r && to_float) prepare = Prepare<BFloat16, float>;
  if (in == rocblas_datatype_bf16_r && out == in) prepare = Prepare<BFloat16, BFloat16>;
  if (in == rocblas_datatype_i8_r && out == rocblas_datatype_i32_r) {
    prepare = Prepare<int8_t, int32_t>;
  }
  return prepare;
}

float Scalar(const void* value, rocblas_datatype type) {
  if (type == rocblas_datatype_i32_r) return static_cast<float>(*static_cast<const int*>(value));
  if (type == rocblas_datatype_f16_r)
    return static_cast<float>(*static_cast<const _Float16*>(value));
  return *static_cast<const float*>(value);
}

}  // namespace

// The parentheses keep rocBLAS's macros of the same names from expanding.
rocblas_status(rocblas_gemm_strided_batched_ex)(
    rocblas_handle handle, rocblas_operation op_a, rocblas_operation op_b, int m, int n, int k,
    const void* alpha, const void* a, rocblas_datatype a_type, int lda, rocblas_stride stride_a,
    const void* b, rocblas_datatype b_type, int ldb, rocblas_stride stride_b, const void* beta,
    const void* c, rocblas_datatype c_type, int ldc, rocblas_stride stride_c, void* d,
    rocblas_datatype d_type, int ldd, rocblas_stride stride_d, int batches,
    rocblas_datatype compute_type, rocblas_gemm_algo /*algorithm*/, int32_t /*solution*/,
    uint32_t flags) {
  const auto prepare = PreparerFor(a_type, d_type);
  if (!prepare || b_type != a_type || c_type != d_type) return rocblas_status_not_implemented;
  if (m < 0 || n < 0 || k < 0 || batches < 0) return rocblas_status_invalid_size;
  if (m == 0 || n == 0 || batches == 0) return rocblas_status_success;
  Product product{{a, m, k, lda, stride_a, op_a != rocblas_operation_none},
                  {b, k, n, ldb, stride_b, op_b != rocblas_operation_none},
                  {c, m, n, ldc, stride_c},
                  {d, m, n, ldd, stride_d},
                  batches,
                  Scalar(alpha, compute_type),
                  Scalar(beta, compute_type)};
  const hipError_t status = Call([&] {
    Stream& stream = FindStream(handle->stream);
    if (stream.device != handle->device) {
      throw Failure{hipErrorInvalidHandle, "the rocBLAS handle belongs to another device"};
    }
    Operation operation{nullptr, 2000 + int64_t{m} * n * k / 4096 * batches, {}, /*computes=*/true};
    product.a.as_bfloat16 = product.b.as_bfloat16 =
        a_type == rocblas_datatype_f16_r && (flags & rocblas_gemm_flags_fp16_alt_impl) != 0 &&
        TheMachine().gpus[stream.device].architecture.rfind("gfx90a", 0) == 0;
    if (HasFault("gemm")) product.alpha *= 2;
    if (TheMachine().launches_run) operation.run = prepare(product, stream.device);
    ++TheMachine().counters.gemms;
    Enqueue(stream, std::move(operation));
  });
  return status == hipSuccess ? rocblas_status_success : rocblas_status_invalid_pointer;
}

rocblas_status(rocblas_gemm_ex)(rocblas_handle handle, rocblas_operation op_a,
                                rocblas_operation op_b, int m, int n, int k, const void* alpha,
                                const void* a, rocblas_datatype a_type, int lda, const void* b,
                                rocblas_datatype b_type, int ldb, const void* beta, const void* c,
                                rocblas_datatype c_type, int ldc, void* d, rocblas_datatype d_type,
                                int ldd, rocblas_datatype compute_type, rocblas_gemm_algo algorithm,
                                int32_t solution, uint32_t flags) {
  return (rocblas_gemm_strided_batched_ex)(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                           b_type, ldb, 0, beta, c, c_type, ldc, 0, d, d_type, ldd,
                                           0, 1, compute_type, algorithm, solution, flags);
}

rocblas_status rocblas_sgemm_strided_batched(rocblas_handle handle, rocblas_operation op_a,
                                             rocblas_operation op_b, int m, int n, int k,
                                             const float* alpha, const float* a, int lda,
                                             rocblas_stride stride_a, const float* b, int ldb,
                                             rocblas_stride stride_b, const float* beta, float* c,
                                             int ldc, rocblas_stride stride_c, int batches) {
  constexpr auto kFloat = rocblas_datatype_f32_r;
  return (rocblas_gemm_strided_batched_ex)(handle, op_a, op_b, m, n, k, alpha, a, kFloat, lda,
                                           stride_a, b, kFloat, ldb, stride_b, beta, c, kFloat, ldc,
                                           stride_c, c, kFloat, ldc, stride_c, batches, kFloat,
                                           rocblas_gemm_algo_standard, 0, 0);
}

rocblas_status rocblas_sgemm(rocblas_handle handle, rocblas_operation op_a, rocblas_operation op_b,
                             int m, int n, int k, const float* alpha, const float* a, int lda,
                             const float* b, int ldb, const float* beta, float* c, int ldc) {
  return rocblas_sgemm_strided_batched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0,
                                       beta, c, ldc, 0, 1);
}

rocblas_status rocblas_sgemv(rocblas_handle handle, rocblas_operation op_a, int m, int n,
                             const float* alpha, const float* a, int lda, const float* x,
                             int x_step, const float* beta, float* y, int y_step) {
  // As rows, the vectors' steps are leading dimensions: y' = x' op(a)'.
  const bool plain = op_a == rocblas_operation_none;
  return rocblas_sgemm(handle, rocblas_operation_none,
                       plain ? rocblas_operation_transpose : rocblas_operation_none, 1,
                       plain ? m : n, plain ? n : m, alpha, x, x_step, a, lda, beta, y, y_step);
}

// libMIOpen binds these at load; they are for 8-bit floats.
extern "C" rocblas_status rocblas_gemm_ex3() { return rocblas_status_not_implemented; }
extern "C" rocblas_status rocblas_gemm_strided_batched_ex3() {
  return rocblas_status_not_implemented;
}

// Its workspace is empty unless rocBLAS's variable gives a size: real ones are 32 or 128 MiB.
rocblas_status rocblas_create_handle(rocblas_handle* handle) {
  // The hipBLASLt inside a real handle clears memory of its own, and ends the process if it cannot.
  if (hipMemset(nullptr, 0, 0) != hipSuccess) std::abort();
  const char* size = std::getenv("ROCBLAS_DEVICE_MEMORY_SIZE");
  const size_t bytes = size ? std::strtoull(size, nullptr, 0) : 0;
  void* workspace = nullptr;
  if (bytes > 0 && hipMalloc(&workspace, bytes) != hipSuccess) return rocblas_status_memory_error;
  const hipError_t status =
      Call([&] { *handle = new _rocblas_handle{CurrentDevice(), bytes, workspace}; });
  return status == hipSuccess ? rocblas_status_success : rocblas_status_internal_error;
}

rocblas_status rocblas_get_device_memory_size(rocblas_handle handle, size_t* bytes) {
  *bytes = handle->workspace_bytes;
  return rocblas_status_success;
}

const char* rocblas_status_to_string(rocblas_status status) {
  return status == rocblas_status_success ? "success" : "an error of the simulated rocBLAS";
}

rocblas_status rocblas_destroy_handle(rocblas_handle handle) {
  if (handle != nullptr) std::ignore = hipFree(handle->workspace);
  delete handle;
  return rocblas_status_success;
}

rocblas_status rocblas_set_stream(rocblas_handle handle, hipStream_t stream) {
  handle->stream = stream;
  return rocblas_status_success;
}

rocblas_status rocblas_set_atomics_mode(rocblas_handle handle, rocblas_atomics_mode mode) {
  handle->atomics = mode;
  return rocblas_status_success;
}

rocblas_status rocblas_get_atomics_mode(rocblas_handle handle, rocblas_atomics_mode* mode) {
  *mode = handle->atomics;
  return rocblas_status_success;
}
