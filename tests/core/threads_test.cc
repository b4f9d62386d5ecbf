// Run with GEMM forced: it passes data through the workspace, so a shared one gives wrong results.
#include <doctest/doctest.h>

#include <atomic>
#include <deque>
#include <future>
#include <thread>
#include <vector>

#include "core/context/context.h"
#include "core/context/statistics.h"
#include "core/conv/search.h"
#include "test_convolution.h"

namespace tvm_miopen::test {
namespace {

template <typename Work>
void InThreads(int count, const Work& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, work, index));
  }
  for (auto& thread : threads) thread.get();
}

hipStream_t NewStream(int device) {
  hipStream_t stream = nullptr;
  Require(hipSetDevice(device));
  Require(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

TEST_CASE("a thousand short-lived threads need no more than the four that run at once") {
  constexpr int kAtOnce = 4;
  constexpr size_t kWorkspaceBytes = sizeof(float) * 2 * 3 * 9;
  const size_t handles_before = Context::HandleCount();
  const int64_t bytes_before = Counters().bytes_in_use;
  std::deque<hipStream_t> streams;  // Kept, so that no address comes twice.
  std::atomic<int> wrong{0};
  for (int round = 0; round < 1000 / kAtOnce; ++round) {
    for (int index = 0; index < kAtOnce; ++index) streams.push_front(NewStream(0));
    InThreads(kAtOnce, [&](int index) {
      TestConvolution convolution(9, 1, 0, round * kAtOnce + index);
      convolution.Run(streams[index]);
      wrong += !convolution.IsRight(streams[index]);
    });
  }
  CHECK(wrong == 0);
  CHECK(Context::HandleCount() <= handles_before + kAtOnce);
  CHECK(Counters().bytes_in_use - bytes_before <= kAtOnce * kWorkspaceBytes);
  for (hipStream_t stream : streams) Require(hipStreamDestroy(stream));
}

TEST_CASE("16 threads make only right calls on two devices and shared streams") {
  constexpr int kThreads = 16, kWorkloads = 5, kCallsPerRound = 2 * kWorkloads;
  constexpr int kRounds = STRESS_CALLS / (kThreads * kCallsPerRound);
  const hipStream_t streams[2][3] = {{nullptr, NewStream(0), NewStream(0)},
                                     {nullptr, NewStream(1), NewStream(1)}};
  const uint64_t finds_before = FindCount();
  std::atomic<int> right{0};
  InThreads(kThreads, [&](int thread) {
    std::deque<TestConvolution> convolutions;
    for (int call = 0; call < kCallsPerRound; ++call) {
      const int workload = call / 2;
      convolutions.emplace_back(2 + workload, 1 + workload % 2, call % 2, 100 * thread + 3 * call);
    }
    const auto stream_of = [&](int call) { return streams[call % 2][(thread + call / 4) % 3]; };
    for (int round = 0; round < kRounds; ++round) {
      // All are queued before any is awaited, so they are in flight together.
      for (int call = 0; call < kCallsPerRound; ++call) convolutions[call].Run(stream_of(call));
      for (int call = 0; call < kCallsPerRound; ++call)
        right += convolutions[call].IsRight(stream_of(call));
      if (round % 50 == thread) StatisticsJson();
    }
  });
  CHECK(right == STRESS_CALLS);
  CHECK(FindCount() - finds_before == kWorkloads);
}

TEST_CASE("settings can change while threads run") {
  std::atomic<int> wrong{0};
  InThreads(4, [&](int thread) {
    TestConvolution convolution(9, 1, thread % 2, thread);
    for (int call = 0; call < 50; ++call) {
      if (call % 10 == thread) Configure("max_plans", std::to_string(100 + call));
      convolution.Run();
      wrong += !convolution.IsRight();
    }
  });
  CHECK(wrong == 0);
}

TEST_CASE("a search holds up neither known workloads nor the statistics") {
  TestConvolution convolution(9, 1, 0, 0);
  convolution.Run();
  const std::lock_guard search_under_way(RecipeBook::For(0).search_mutex());
  InThreads(1, [&](int) {
    convolution.Run();
    CHECK(StatisticsJson().find("image=1x11") != std::string::npos);
  });
  CHECK(convolution.IsRight());
}

}  // namespace
}  // namespace tvm_miopen::test
