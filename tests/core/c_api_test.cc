#include <doctest/doctest.h>
#include <tvm_miopen.h>

#include <filesystem>
#include <string>

#include "core/rocm/device.h"
#include "test_convolution.h"

namespace tvm_miopen::test {
namespace {

bool LastErrorSays(const char* words) {
  return std::string(tvm_miopen_last_error()).find(words) != std::string::npos;
}

TEST_CASE("the C API reports mistakes by status and message") {
  CHECK(tvm_miopen_configure(" Workspace-Limit ", "none") == TVM_MIOPEN_OK);
  CHECK(tvm_miopen_configure("speed", "high") == TVM_MIOPEN_VALUE_ERROR);
  CHECK(LastErrorSays("search, deterministic, workspace_limit, max_plans"));
  CHECK(tvm_miopen_configure("search", nullptr) == TVM_MIOPEN_VALUE_ERROR);
  CHECK(LastErrorSays("`value` cannot be NULL"));
  CHECK(tvm_miopen_stats(nullptr) == TVM_MIOPEN_VALUE_ERROR);
  CHECK(tvm_miopen_load_plans(nullptr, nullptr) == TVM_MIOPEN_VALUE_ERROR);
}

TEST_CASE("plans go through a file and back") {
  TestConvolution convolution(20, 1, 0, 0);
  convolution.Run();
  const std::string path = std::filesystem::path(std::getenv("MIOPEN_USER_DB_PATH")) / "test.plans";
  size_t saved = 0, loaded = 0;
  REQUIRE(tvm_miopen_save_plans(path.c_str(), &saved) == TVM_MIOPEN_OK);
  REQUIRE(tvm_miopen_load_plans(path.c_str(), &loaded) == TVM_MIOPEN_OK);
  CHECK(saved > 0);
  CHECK(loaded == saved);
  CHECK(convolution.IsRight());
  convolution.Run();
  CHECK(convolution.IsRight());
  const char* json = nullptr;
  REQUIRE(tvm_miopen_stats(&json) == TVM_MIOPEN_OK);
  CHECK(std::string(json).find(R"("calls": 2, "loaded": true)") != std::string::npos);
}

// Under LeakSanitizer this covers the host's memory too.
TEST_CASE("a first call that runs out of memory leaks nothing") {
  for (const int nth : {1, 3}) {  // The second is for the check, which can do without.
    TestConvolution convolution(100 + nth, 1, 0, 0);
    const int64_t not_workspace = Counters().bytes_in_use - static_cast<int64_t>(DeviceBytesHeld());
    hipsim_fail_allocation(nth);
    CHECK_THROWS_AS(convolution.Run(), Error);  // GEMM is forced, so nothing smaller exists.
    convolution.Run();
    CHECK(convolution.IsRight());
    CHECK(Counters().bytes_in_use == not_workspace + static_cast<int64_t>(DeviceBytesHeld()));
  }
}

TEST_CASE("output shapes need no GPU") {
  ConvParams params;
  params.axes[0] = params.axes[1] = {2, 3, 1, 0};
  CHECK(ConvOutputShape(params, {1, 3, 224, 224}, {64, 3, 7, 7}) ==
        std::vector<int64_t>{1, 64, 112, 112});
  params.transposed = params.channels_last = true;
  params.groups = 2;
  params.axes[1].output_padding = 1;
  CHECK(ConvOutputShape(params, {5, 10, 10, 4}, {4, 7, 7, 3}) ==
        std::vector<int64_t>{5, 19, 20, 6});
}

}  // namespace
}  // namespace tvm_miopen::test
