#include "core/rocm/capture_gate.h"

#include <shared_mutex>

namespace tvm_miopen {
namespace {

thread_local bool holds_capture_gate = false;

std::shared_mutex& CaptureGate() {
  static auto* const gate = new std::shared_mutex();  // Threads may outlive static destructors.
  return *gate;
}

}  // namespace

BetweenCaptures::BetweenCaptures(bool needed) : locks_(needed && !holds_capture_gate) {
  if (!locks_) return;
  CaptureGate().lock_shared();
  holds_capture_gate = true;
}

BetweenCaptures::~BetweenCaptures() {
  if (!locks_) return;
  holds_capture_gate = false;
  CaptureGate().unlock_shared();
}

CapturePermit::CapturePermit() : granted_(!holds_capture_gate && CaptureGate().try_lock()) {
  if (granted_) holds_capture_gate = true;
}

CapturePermit::~CapturePermit() {
  if (!granted_) return;
  holds_capture_gate = false;
  CaptureGate().unlock();
}

}  // namespace tvm_miopen
