// The kernel that gathers and scatters runs. It reads its table, and reads or writes the packed
// form, in pinned host memory. The model of the driver compiles this for the host.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define RINGRUN_LAYOUT_KERNEL __device__
#else
#define RINGRUN_LAYOUT_KERNEL
#endif

namespace ringrun::detail::gpu {

inline constexpr const char* kLayoutKernelName = "ringrun_move_runs";

// The work of one block of threads.
struct RunsJob {
  static constexpr unsigned kThreads = 128;
  static constexpr std::size_t kMostBytes = 8 << 10;

  std::byte* first;
  std::byte* packed;
  std::int64_t stride_bytes;
  std::uint32_t bytes;
  std::uint32_t repeats;
};

template <std::size_t kBytes>
RINGRUN_LAYOUT_KERNEL inline void move_words(const RunsJob& job, bool gathers, unsigned thread) {
  struct alignas(kBytes) Word {
    std::uint8_t bytes[kBytes];
  };
  const unsigned words_in_run = job.bytes / kBytes;
  for (unsigned index = thread; index < words_in_run * job.repeats; index += RunsJob::kThreads) {
    std::byte* const run = job.first + std::int64_t{index / words_in_run} * job.stride_bytes;
    Word& strided = reinterpret_cast<Word*>(run)[index % words_in_run];
    Word& packed = reinterpret_cast<Word*>(job.packed)[index];
    (gathers ? packed : strided) = gathers ? strided : packed;
  }
}

// In the widest words that are all aligned, so that no store touches a gap.
RINGRUN_LAYOUT_KERNEL inline void move_runs(RunsJob job, bool gathers, unsigned thread) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(job.first) |
                              reinterpret_cast<std::uintptr_t>(job.packed) |
                              static_cast<std::uintptr_t>(job.stride_bytes) | job.bytes;
  if (bits % 16 == 0) return move_words<16>(job, gathers, thread);
  if (bits % 8 == 0) return move_words<8>(job, gathers, thread);
  if (bits % 4 == 0) return move_words<4>(job, gathers, thread);
  if (bits % 2 == 0) return move_words<2>(job, gathers, thread);
  move_words<1>(job, gathers, thread);
}

}  // namespace ringrun::detail::gpu
