#include "transport/shm/copier.hpp"

#include <algorithm>
#include <utility>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace ringrun::detail {

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

namespace {

// Streaming sends the reader to memory, where it takes two or three times as long as the writer
// did.
constexpr float kStreamingHandicap = 3;
// After so much, a writer has been round all of its ring, or its banks, once.
constexpr std::size_t kLapBytes = 256 << 10;
constexpr std::size_t kLapCopies = 4;
// A trial takes a lap and a half, so the slower way gets one byte in thirty.
constexpr std::size_t kLapsPerTrial = 45;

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
  const std::uint64_t start = __builtin_ia32_rdtsc();
  if (streams_) {
    stream(to, from, bytes);
  } else {
    copy_payload(to, from, bytes);
  }
  const float sample = float(__builtin_ia32_rdtsc() - start) / float(bytes);
  const std::size_t lap_bytes = std::max(kLapBytes, kLapCopies * bytes);
  bytes_since_trial_ += bytes;
  bytes_since_change_ += bytes;
  if (bytes_since_change_ <= lap_bytes) return;

  // Page faults and interrupts only ever add time, so the estimate falls faster than it rises.
  float& estimate = ticks_per_byte_[streams_ ? 1 : 0];
  if (estimate == 0) estimate = sample;
  estimate = sample < estimate ? (estimate + 3 * sample) / 4
                               : (7 * estimate + std::min(sample, 3 * estimate)) / 8;
  if (2 * bytes_since_change_ < 3 * lap_bytes) return;

  const auto [cached, streaming] = ticks_per_byte_;
  is_trial_ = !is_trial_ && (streaming == 0 || bytes_since_trial_ >= kLapsPerTrial * lap_bytes);
  const bool streams = is_trial_ ? !streams_ : streaming * kStreamingHandicap < cached;
  if (is_trial_) bytes_since_trial_ = 0;
  if (std::exchange(streams_, streams) != streams) bytes_since_change_ = 0;
}

#else

void SharedCopier::copy_timed(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  std::memcpy(to, from, bytes);
}

#endif

}  // namespace ringrun::detail
