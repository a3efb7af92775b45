// Hints to the processor.
#pragma once

#include <cstddef>

namespace ringrun::detail {

// For each turn of a spin.
inline void relax_processor() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Longer payloads are streams, which the processor fetches ahead by itself.
inline constexpr std::size_t kPrefetchedBytes = 1024;

// GCC deletes a loop that only prefetches, and so these two hold an empty asm.
inline void prefetch_for_reading(const void* data, std::size_t bytes) noexcept {
  for (std::size_t offset = 0; offset < bytes; offset += 64) {
    __builtin_prefetch(static_cast<const char*>(data) + offset);
    asm volatile("");
  }
}

// Takes lines from other cores ahead of time, so that stores to them do not wait.
inline void prefetch_for_writing(const void* data, std::size_t bytes = 1) noexcept {
  for (std::size_t offset = 0; offset < bytes; offset += 64) {
#ifdef __x86_64__
    asm volatile("prefetchw %0" : : "m"(static_cast<const char*>(data)[offset]));
#else
    __builtin_prefetch(static_cast<const char*>(data) + offset, 1);
    asm volatile("");
#endif
  }
}

}  // namespace ringrun::detail
