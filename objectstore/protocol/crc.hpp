// The three CRCs of S3. All are reflected, and start and end with every bit inverted.
#pragma once

#include <cstdint>
#include <string_view>

namespace ringrun::detail::store {

struct Crc {
  int bytes;
  std::uint64_t polynomial;  // reflected: the top bit is x^0
  // The CRC of a text followed by `data`, given that of the text. The CRC of no data is 0.
  std::uint64_t (*extend)(std::uint64_t crc, std::string_view data);

  // The CRC of two texts joined, without reading them again.
  std::uint64_t combine(std::uint64_t first, std::uint64_t second,
                        std::uint64_t second_bytes) const;
};

extern const Crc kIeeeCrc32, kCastagnoliCrc32, kNvmeCrc64;

}  // namespace ringrun::detail::store
