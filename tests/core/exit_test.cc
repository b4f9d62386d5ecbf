// The test is the process's exit status: these threads run on while main returns.
#include <doctest/doctest.h>

#include <future>
#include <thread>
#include <utility>

#include "test_convolution.h"

namespace tvm_miopen::test {
namespace {

TEST_CASE("exit is clean with threads at work" * doctest::test_suite("exit")) {
  for (int thread = 0; thread < 4; ++thread) {
    // Made here, so that the threads call nothing but the core.
    std::vector<std::unique_ptr<TestConvolution>> convolutions;
    for (int outputs = 1; outputs <= (thread == 0 ? 100 : 1); ++outputs) {
      convolutions.push_back(std::make_unique<TestConvolution>(outputs, 1, 0, thread));
    }
    std::promise<bool> started;
    std::future<bool> was_right = started.get_future();
    std::thread([convolutions = std::move(convolutions), started = std::move(started)]() mutable {
      convolutions[0]->Run();
      started.set_value(convolutions[0]->IsRight());
      for (size_t call = 0;; ++call) {
        convolutions[call % convolutions.size()]->Run();
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    }).detach();
    CHECK(was_right.get());
  }
}

}  // namespace
}  // namespace tvm_miopen::test
