// The three CRCs of S3. All are reflected, and start and end with every bit inverted.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ringrun::detail::store {

class Crc {
 public:
  static const Crc& crc32();
  static const Crc& crc32c();
  static const Crc& crc64nvme();

  // The CRC of a text followed by `data`, given that of the text. That of nothing is 0.
  std::uint64_t extend(std::uint64_t crc, std::string_view data) const;
  // The CRC of two texts joined, without reading them again.
  std::uint64_t join(std::uint64_t first, std::uint64_t second, std::uint64_t second_bytes) const;
  int bytes() const { return bits_ / 8; }

 private:
  Crc(int bits, std::uint64_t polynomial);
  std::uint64_t times_x(std::uint64_t value) const;
  std::uint64_t multiply(std::uint64_t a, std::uint64_t b) const;

  int bits_;
  std::uint64_t polynomial_;
  // [k][b]: what byte b adds to the remainder when k more bytes follow it.
  std::array<std::array<std::uint64_t, 256>, 8> tables_{};
};

}  // namespace ringrun::detail::store
