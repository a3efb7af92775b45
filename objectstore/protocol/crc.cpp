#include "objectstore/protocol/crc.hpp"

#include <endian.h>

#include <cstring>

namespace ringrun::detail::store {
namespace {

constexpr std::uint64_t kCastagnoli = 0x82f63b78;

std::uint64_t take_word(std::string_view& data) {
  std::uint64_t word = 0;
  std::memcpy(&word, data.data(), sizeof word);
  data.remove_prefix(sizeof word);
  return le64toh(word);
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) std::uint64_t take_words_by_instruction(std::uint64_t state,
                                                                          std::string_view& data) {
  std::string_view rest = data;
  while (rest.size() >= 8) state = __builtin_ia32_crc32di(state, take_word(rest));
  data = rest;
  return state;
}
#endif

}  // namespace

const Crc& Crc::crc32() {
  static const Crc crc(32, 0xedb88320);
  return crc;
}

const Crc& Crc::crc32c() {
  static const Crc crc(32, kCastagnoli);
  return crc;
}

const Crc& Crc::crc64nvme() {
  static const Crc crc(64, 0x9a6c9329ac4bc9b5);
  return crc;
}

Crc::Crc(int bits, std::uint64_t polynomial) : bits_(bits), polynomial_(polynomial) {
  for (std::size_t byte = 0; byte < 256; ++byte) {
    std::uint64_t value = byte;
    for (auto& table : tables_) {
      for (int bit = 0; bit < 8; ++bit) value = times_x(value);
      table[byte] = value;
    }
  }
}

std::uint64_t Crc::extend(std::uint64_t crc, std::string_view data) const {
  const std::uint64_t ones = UINT64_MAX >> (64 - bits_);
  std::uint64_t state = crc ^ ones;
#ifdef __x86_64__
  if (polynomial_ == kCastagnoli && __builtin_cpu_supports("sse4.2")) {
    state = take_words_by_instruction(state, data);
  }
#endif
  while (data.size() >= 8) {
    const std::uint64_t word = state ^ take_word(data);
    state = 0;
#pragma GCC unroll 8
    for (std::size_t k = 0; k < 8; ++k) state ^= tables_[7 - k][(word >> (8 * k)) & 0xff];
  }
  for (const char byte : data) state = (state >> 8) ^ tables_[0][(state ^ byte) & 0xff];
  return state ^ ones;
}

// Appending n bytes multiplies the first remainder by x^(8n), which repeated squaring finds.
std::uint64_t Crc::join(std::uint64_t first, std::uint64_t second,
                        std::uint64_t second_bytes) const {
  std::uint64_t power = std::uint64_t{1} << (bits_ - 1 - 8);  // x^8: the top bit is x^0
  for (; second_bytes != 0; second_bytes >>= 1) {
    if ((second_bytes & 1) != 0) first = multiply(first, power);
    power = multiply(power, power);
  }
  return first ^ second;
}

std::uint64_t Crc::times_x(std::uint64_t value) const {
  return (value >> 1) ^ ((value & 1) != 0 ? polynomial_ : 0);
}

std::uint64_t Crc::multiply(std::uint64_t a, std::uint64_t b) const {
  std::uint64_t product = 0;
  for (int bit = bits_ - 1; bit >= 0; --bit, b = times_x(b)) {
    if (((a >> bit) & 1) != 0) product ^= b;
  }
  return product;
}

}  // namespace ringrun::detail::store
