// The bug that this project fixes, shown on MIOpen itself.
#include <doctest/doctest.h>
#include <miopen/miopen.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "test_convolution.h"

namespace tvm_miopen::test {
namespace {

template <typename Work>
std::string StandardErrorOf(const Work& work) {
  std::FILE* file = std::tmpfile();
  const int original = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  work();
  dup2(original, STDERR_FILENO);
  close(original);
  std::string text(4096, '\0');
  std::fseek(file, 0, SEEK_SET);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

TEST_CASE("Forward without Find has no invoker, even when another handle has searched") {
  TestConvolution through_the_core(7, 1, 0, 0);
  through_the_core.Run();
  CHECK(through_the_core.IsRight());

  TestTensor x({1, 2, 9}, 0, 0), w({2, 2, 3}, 0, 0), y({1, 2, 7}, 0, 0), workspace({2, 3, 7}, 0, 0);
  miopenHandle_t handle = nullptr;
  miopenConvolutionDescriptor_t convolution = nullptr;
  miopenTensorDescriptor_t tensors[3] = {};
  REQUIRE(miopenCreate(&handle) == miopenStatusSuccess);
  miopenCreateConvolutionDescriptor(&convolution);
  miopenInitConvolutionDescriptor(convolution, miopenConvolution, 0, 0, 1, 1, 1, 1);
  for (auto& tensor : tensors) miopenCreateTensorDescriptor(&tensor);
  miopenSet4dTensorDescriptor(tensors[0], miopenFloat, 1, 2, 1, 9);
  miopenSet4dTensorDescriptor(tensors[1], miopenFloat, 2, 2, 1, 3);
  miopenSet4dTensorDescriptor(tensors[2], miopenFloat, 1, 2, 1, 7);
  const auto forward = [&] {
    const float one = 1, zero = 0;
    return miopenConvolutionForward(handle, &one, tensors[0], x.View().data, tensors[1],
                                    w.View().data, convolution, miopenConvolutionFwdAlgoGEMM, &zero,
                                    tensors[2], y.View().data, workspace.View().data,
                                    workspace.bytes());
  };

  miopenStatus_t status = miopenStatusSuccess;
  const std::string printed = StandardErrorOf([&] { status = forward(); });
  CHECK(status == miopenStatusUnknownError);
  CHECK(printed.find("No invoker was registered") != std::string::npos);

  miopenConvAlgoPerf_t winner{};
  int count = 0;
  miopenFindConvolutionForwardAlgorithm(
      handle, tensors[0], x.View().data, tensors[1], w.View().data, convolution, tensors[2],
      y.View().data, 1, &count, &winner, workspace.View().data, workspace.bytes(), true);
  CHECK(forward() == miopenStatusSuccess);

  Require(hipDeviceSynchronize());
  for (auto& tensor : tensors) miopenDestroyTensorDescriptor(tensor);
  miopenDestroyConvolutionDescriptor(convolution);
  miopenDestroy(handle);
}

}  // namespace
}  // namespace tvm_miopen::test
