// TVM's wheel leaves this header out, yet its runtime headers include it. They need these
// declarations only for inline functions that we never call.
#ifndef TVM_MIOPEN_UNSHIPPED_IO_H_
#define TVM_MIOPEN_UNSHIPPED_IO_H_

#include <tvm/ffi/endian.h>

namespace tvm::support {

class Stream {
 public:
  template <typename... Arguments>
  bool Read(Arguments...);
  template <typename... Arguments>
  bool ReadArray(Arguments...);
  template <typename... Arguments>
  void Write(Arguments...);
  template <typename... Arguments>
  void WriteArray(Arguments...);
};

}  // namespace tvm::support

#endif  // TVM_MIOPEN_UNSHIPPED_IO_H_
