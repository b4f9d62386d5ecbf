// The checksum of plan files and libraries.
#ifndef TVM_MIOPEN_CORE_CHECKSUM_H_
#define TVM_MIOPEN_CORE_CHECKSUM_H_

#include <cstdint>
#include <string_view>

namespace tvm_miopen {

// As in zlib. `previous` is the checksum of the bytes that come before these.
__attribute__((visibility("default"))) uint32_t Crc32(std::string_view bytes,
                                                      uint32_t previous = 0);

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_CHECKSUM_H_
