#pragma once

#include <cstddef>
#include <cstring>

namespace ringrun::detail {

void copy_by_vectors(std::byte* to, const std::byte* from, std::size_t bytes) noexcept;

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
