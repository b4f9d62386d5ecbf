#include "core/support/checksum.h"

#include <array>
#include <cstddef>
#include <cstring>

namespace tvm_miopen {
namespace {

// Table n holds the effect of a byte that n more bytes follow.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, sizeof(uint64_t)> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder & 1) * 0xedb88320;
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

// Eight bytes at a time, since a library can hold gigabytes of weights.
uint32_t Crc32(std::string_view bytes, uint32_t previous) {
  uint32_t crc = ~previous;
  for (uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    word ^= crc;
    crc = 0;
    for (size_t index = 0; index < sizeof(word); ++index) {
      crc ^= kCrcTables[sizeof(word) - 1 - index][static_cast<uint8_t>(word >> 8 * index)];
    }
  }
  for (const char byte : bytes) crc = kCrcTables[0][static_cast<uint8_t>(crc ^ byte)] ^ (crc >> 8);
  return ~crc;
}

}  // namespace tvm_miopen
