// While any stream is being captured, HIP fails hipDeviceSynchronize, hipMemcpy and hipMemset in
// every thread. ROCm's libraries call those in searches and for new handles, and hipBLASLt ends the
// process when they fail. So a session captures only at a moment when no thread is at such work.
#ifndef TVM_MIOPEN_CORE_CAPTURE_GATE_H_
#define TVM_MIOPEN_CORE_CAPTURE_GATE_H_

#pragma GCC visibility push(default)
namespace tvm_miopen {

// Spans such work, and first waits for the capture under way. It may be nested.
class BetweenCaptures {
 public:
  explicit BetweenCaptures(bool needed = true);
  ~BetweenCaptures();
  BetweenCaptures(const BetweenCaptures&) = delete;
  BetweenCaptures& operator=(const BetweenCaptures&) = delete;

 private:
  const bool locks_;
};

// Spans a capture. It never waits, because a search in another thread can take minutes.
class CapturePermit {
 public:
  CapturePermit();
  ~CapturePermit();
  CapturePermit(const CapturePermit&) = delete;
  CapturePermit& operator=(const CapturePermit&) = delete;

  bool granted() const { return granted_; }

 private:
  const bool granted_;
};

}  // namespace tvm_miopen
#pragma GCC visibility pop

#endif  // TVM_MIOPEN_CORE_CAPTURE_GATE_H_
