#include "base/copy.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstdint>

namespace ringrun::detail {

#if defined(__x86_64__) && defined(__OPTIMIZE__)

namespace {

// The first and last vectors overlap the aligned ones between them.
__attribute__((target("avx2"))) void copy_with_avx2(std::byte* to, const std::byte* from,
                                                    std::size_t bytes) noexcept {
  constexpr std::size_t kVectorBytes = sizeof(__m256i);
  const auto move = [=](std::size_t offset) __attribute__((target("avx2"))) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + offset),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + offset)));
  };
  move(0);
  std::size_t done = kVectorBytes - reinterpret_cast<std::uintptr_t>(to) % kVectorBytes;
#pragma GCC unroll 4
  for (; done < bytes - kVectorBytes; done += kVectorBytes) move(done);
  move(bytes - kVectorBytes);
}

}  // namespace

#endif

void copy_by_vectors(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
#if defined(__x86_64__) && defined(__OPTIMIZE__)
  if (__builtin_cpu_supports("avx2")) return copy_with_avx2(to, from, bytes);
#endif
  std::memcpy(to, from, bytes);
}

}  // namespace ringrun::detail
