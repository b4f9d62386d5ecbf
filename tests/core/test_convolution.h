// A small convolution with its data on a device, and its result worked out on the host.
#ifndef TVM_MIOPEN_TESTS_TEST_CONVOLUTION_H_
#define TVM_MIOPEN_TESTS_TEST_CONVOLUTION_H_

#include <hip/hip_runtime_api.h>
#include <hipsim.h>

#include <cstdint>
#include <random>
#include <stdexcept>
#include <vector>

#include "core/operators.h"

namespace tvm_miopen::test {

inline void Require(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error(hipGetErrorString(status));
}

inline hipsim_counters_t Counters() {
  hipsim_counters_t counters{};
  hipsim_get_counters(&counters);
  return counters;
}

// Filled with small whole numbers, so that results are exact.
class TestTensor {
 public:
  TestTensor(std::vector<int64_t> shape, int device, unsigned seed)
      : shape_(std::move(shape)), device_(device), values_(shape_[0] * shape_[1] * shape_[2]) {
    std::mt19937 random(seed);
    for (float& value : values_) value = static_cast<float>(random() % 19) - 9;
    Require(hipSetDevice(device));
    Require(hipMalloc(&data_, bytes()));
    Require(hipMemcpy(data_, values_.data(), bytes(), hipMemcpyHostToDevice));
  }
  ~TestTensor() { static_cast<void>(hipFree(data_)); }
  TestTensor(const TestTensor&) = delete;
  TestTensor& operator=(const TestTensor&) = delete;

  size_t bytes() const { return values_.size() * sizeof(float); }
  float At(int64_t i, int64_t j, int64_t k) const {
    return values_[(i * shape_[1] + j) * shape_[2] + k];
  }
  DLTensor View() {
    return {data_, {kDLROCM, device_}, 3, {kDLFloat, 32, 1}, shape_.data(), nullptr, 0};
  }

  // Leaves NaN behind, so that a result is never seen twice.
  std::vector<float> Take(hipStream_t stream) {
    std::vector<float> values(values_.size());
    Require(hipSetDevice(device_));
    Require(hipMemcpyWithStream(values.data(), data_, bytes(), hipMemcpyDeviceToHost, stream));
    Require(hipMemsetAsync(data_, 0xFF, bytes(), stream));
    return values;
  }

 private:
  std::vector<int64_t> shape_;
  int device_;
  std::vector<float> values_;
  void* data_ = nullptr;
};

// 1-D, from two channels to two, with a kernel of 3.
class TestConvolution {
 public:
  TestConvolution(int64_t outputs, int64_t dilation, int device, unsigned seed)
      : x_({1, 2, outputs + 2 * dilation}, device, seed),
        w_({2, 2, 3}, device, seed + 1),
        y_({1, 2, outputs}, device, seed + 2) {
    params_.spatial_rank = 1;
    params_.axes[0].dilation = dilation;
    for (int64_t index = 0; index < 2 * outputs; ++index) {
      float& sum = expected_.emplace_back(0.0F);
      for (int64_t term = 0; term < 6; ++term) {
        const int64_t channel = term / 3, tap = term % 3;
        sum += x_.At(0, channel, index % outputs + tap * dilation) *
               w_.At(index / outputs, channel, tap);
      }
    }
  }

  void Run(hipStream_t stream = nullptr) {
    ConvForward(params_, x_.View(), w_.View(), y_.View(), stream);
  }
  bool IsRight(hipStream_t stream = nullptr) { return y_.Take(stream) == expected_; }

 private:
  ConvParams params_;
  TestTensor x_, w_, y_;
  std::vector<float> expected_;
};

}  // namespace tvm_miopen::test

#endif  // TVM_MIOPEN_TESTS_TEST_CONVOLUTION_H_
