// ISA-L computes the two 32-bit CRCs. It cannot combine CRCs, and it has CRC-64/NVME only from
// release 2.31, which Debian 12 lacks.
#include "objectstore/protocol/crc.hpp"

#include <endian.h>
#include <isa-l/crc.h>

#include <array>
#include <cstring>

#include "base/text.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::uint64_t kNvmePolynomial = 0x9a6c9329ac4bc9b5;

constexpr std::uint64_t times_x(std::uint64_t value, std::uint64_t polynomial) {
  return (value >> 1) ^ ((value & 1) != 0 ? polynomial : 0);
}

// For slicing-by-8. [k][b] is what byte b adds to the remainder when k more bytes follow it.
constexpr auto kNvmeTables = [] {
  std::array<std::array<std::uint64_t, 256>, 8> tables{};
  for (std::size_t byte = 0; byte < 256; ++byte) {
    std::uint64_t value = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) value = times_x(value, kNvmePolynomial);
      table[byte] = value;
    }
  }
  return tables;
}();

std::uint64_t extend_nvme(std::uint64_t crc, std::string_view data) {
  std::uint64_t state = ~crc;
  for (std::uint64_t word = 0; data.size() >= sizeof word; data.remove_prefix(sizeof word)) {
    std::memcpy(&word, data.data(), sizeof word);
    word = le64toh(word) ^ state;
    state = 0;
#pragma GCC unroll 8
    for (std::size_t k = 0; k < 8; ++k) state ^= kNvmeTables[7 - k][(word >> (8 * k)) & 0xff];
  }
  for (const char byte : data) state = (state >> 8) ^ kNvmeTables[0][(state ^ byte) & 0xff];
  return ~state;
}

std::uint64_t extend_ieee(std::uint64_t crc, std::string_view data) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(data.data()), data.size());
}

// crc32_iscsi() takes its length as an int, and leaves the inversions to its caller.
std::uint64_t extend_castagnoli(std::uint64_t crc, std::string_view data) {
  auto state = static_cast<std::uint32_t>(~crc);
  for (std::size_t at = 0; at < data.size(); at += kGiB) {
    const std::string_view piece = data.substr(at, kGiB);
    state = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data())),
                        static_cast<int>(piece.size()), state);
  }
  return ~state;
}

}  // namespace

constexpr Crc kIeeeCrc32{4, 0xedb88320, extend_ieee};
constexpr Crc kCastagnoliCrc32{4, 0x82f63b78, extend_castagnoli};
constexpr Crc kNvmeCrc64{8, kNvmePolynomial, extend_nvme};

// Appending n bytes multiplies the first remainder by x^(8n), which repeated squaring finds.
std::uint64_t Crc::combine(std::uint64_t first, std::uint64_t second,
                           std::uint64_t second_bytes) const {
  const int top_bit = 8 * bytes - 1;
  const auto multiply = [&](std::uint64_t a, std::uint64_t b) {
    std::uint64_t product = 0;
    for (int bit = top_bit; bit >= 0; --bit, b = times_x(b, polynomial)) {
      if (((a >> bit) & 1) != 0) product ^= b;
    }
    return product;
  };
  std::uint64_t power = std::uint64_t{1} << (top_bit - 8);  // x^8
  for (; second_bytes != 0; second_bytes >>= 1, power = multiply(power, power)) {
    if ((second_bytes & 1) != 0) first = multiply(first, power);
  }
  return first ^ second;
}

}  // namespace ringrun::detail::store
