// Stands in for another header that TVM's wheel leaves out. See io.h.
#ifndef TVM_MIOPEN_UNSHIPPED_SERIALIZER_H_
#define TVM_MIOPEN_UNSHIPPED_SERIALIZER_H_

namespace tvm::support {

template <typename Value>
struct Serializer;

}  // namespace tvm::support

#endif  // TVM_MIOPEN_UNSHIPPED_SERIALIZER_H_
