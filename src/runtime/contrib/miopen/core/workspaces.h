// The scratch memory of one handle. Streams run side by side, so each has its own.
#ifndef TVM_MIOPEN_CORE_WORKSPACES_H_
#define TVM_MIOPEN_CORE_WORKSPACES_H_

#include <cstddef>
#include <vector>

#include "device.h"

namespace tvm_miopen {

class Workspaces {
 public:
  // Streams are destroyed without notice. Past this many, the one that grew longest ago goes.
  static constexpr size_t kMaxStreams = 16;

  Workspaces() = default;
  ~Workspaces();
  Workspaces(const Workspaces&) = delete;
  Workspaces& operator=(const Workspaces&) = delete;

  // Null if the stream has none.
  const DeviceMemory& Of(void* stream) const;

  // Grows the stream's workspace to `bytes`. False when the device is out of memory.
  bool Reserve(void* stream, size_t bytes);

  // A graph holds the address of the stream's workspace: it will never be freed.
  void Pin(void* stream);

  void ReleaseAllBut(void* stream);

 private:
  struct Slot {
    void* stream;
    DeviceMemory memory;
    bool pinned = false;
  };

  template <typename Predicate>
  void ReleaseIf(Predicate is_unwanted);

  std::vector<Slot> slots_;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_WORKSPACES_H_
