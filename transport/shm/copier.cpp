#include "transport/shm/copier.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace ringrun::detail {

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

namespace {

// Streaming also sends the reader to memory, so it must save the writer this factor.
constexpr float kStreamingHandicap = 1.5F;
// The slower kind of store is timed again this often, and more often at first.
constexpr std::uint32_t kCopiesPerTrial = 61;
constexpr std::uint32_t kEarlyCopiesPerTrial = 3;

void stream(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  const std::size_t whole_bytes = bytes / 64 * 64;
  for (std::size_t done = 0; done < whole_bytes; done += 64) {
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done) + part,
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done) + part));
    }
  }
  std::memcpy(to + whole_bytes, from + whole_bytes, bytes - whole_bytes);
  _mm_sfence();  // streaming stores are not ordered by a release
}

}  // namespace

void SharedCopier::copy_timed(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  ++copies_;
  const bool is_trial =
      copies_ % (copies_ < kCopiesPerTrial ? kEarlyCopiesPerTrial : kCopiesPerTrial) == 0;
  const bool streams = (ticks_per_byte_[1] * kStreamingHandicap < ticks_per_byte_[0]) != is_trial;
  const std::uint64_t start = __builtin_ia32_rdtsc();
  if (streams) {
    stream(to, from, bytes);
  } else {
    copy_payload(to, from, bytes);
  }
  const float sample = float(__builtin_ia32_rdtsc() - start) / float(bytes);
  // Page faults and interrupts only ever add time, so the estimate falls faster than it rises.
  float& estimate = ticks_per_byte_[streams ? 1 : 0];
  if (estimate == 0) estimate = sample;
  estimate = sample < estimate ? (estimate + 3 * sample) / 4
                               : (7 * estimate + std::min(sample, 3 * estimate)) / 8;
}

#else

void SharedCopier::copy_timed(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  std::memcpy(to, from, bytes);
}

#endif

}  // namespace ringrun::detail
