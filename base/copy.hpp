#pragma once

#include <cstddef>
#include <cstring>

namespace ringrun::detail {

void copy_by_vectors(std::byte* to, const std::byte* from, std::size_t bytes) noexcept;

// memcpy for up to 64 bytes, without a call. The two halves of a copy overlap as need be.
inline void copy_few(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  const auto copy_ends = [=](std::size_t end_bytes) __attribute__((always_inline)) {
    std::memcpy(to, from, end_bytes);
    std::memcpy(to + bytes - end_bytes, from + bytes - end_bytes, end_bytes);
  };
  if (bytes >= 16) return bytes >= 32 ? copy_ends(32) : copy_ends(16);
  if (bytes >= 4) return bytes >= 8 ? copy_ends(8) : copy_ends(4);
  if (bytes >= 1) return bytes >= 2 ? copy_ends(2) : copy_ends(1);
}

// memcpy for tiles and frames. At their sizes the C library uses the string instruction, which on
// some processors is several times slower for buffers whose offsets in their pages nearly agree,
// and for lines that another core has just written.
inline void copy_payload(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  constexpr std::size_t kStringCopyBytes = 2 << 10;
  constexpr std::size_t kStreamingCopyBytes = 4 << 20;
  if (bytes > kStringCopyBytes && bytes < kStreamingCopyBytes)
    return copy_by_vectors(to, from, bytes);
  if (bytes > 0) std::memcpy(to, from, bytes);
}

}  // namespace ringrun::detail
