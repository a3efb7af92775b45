#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {
namespace {

using detail::kGiB;
using detail::kMiB;

// Lasts as long as the process.
std::span<std::uint8_t> map_anonymous(std::size_t bytes) {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(start != MAP_FAILED);
  return {static_cast<std::uint8_t*>(start), bytes};
}

// The first 4 GiB are the same few pages over and over, so they take no memory. The tail is its
// own.
std::span<std::uint8_t> map_huge_buffer(std::size_t tail_bytes, int value, int tail_value) {
  constexpr std::size_t kWindowBytes = 2 * kMiB;
  const auto buffer = map_anonymous(4 * kGiB + tail_bytes);
  const detail::Descriptor window(::memfd_create("window", MFD_CLOEXEC));
  EXPECT(::ftruncate(window.get(), kWindowBytes) == 0);
  for (std::size_t offset = 0; offset < 4 * kGiB; offset += kWindowBytes) {
    EXPECT(::mmap(&buffer[offset], kWindowBytes, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_FIXED | MAP_POPULATE, window.get(), 0) != MAP_FAILED);
  }
  std::memset(buffer.data(), value, kWindowBytes);
  std::memset(&buffer[4 * kGiB], tail_value, tail_bytes);
  return buffer;
}

long kib_in(const char* path, const std::string& field) {
  const std::string text = detail::read_file(path, kMiB);
  return std::stol(text.substr(text.find("\n" + field + ":") + field.size() + 2));
}

}  // namespace

void huge_count(const std::string&) {
  constexpr std::size_t kTailBytes = 17;
  Runtime runtime;
  const Communicator world = runtime.world();
  EXPECT(world.size() == 2);
  const auto input = map_huge_buffer(kTailBytes, 1 + world.rank(), 10 + world.rank());
  const auto output = map_huge_buffer(kTailBytes + 1, 0, 0);
  world.all_reduce(input, output.first(input.size()), Op::sum);
  EXPECT(output[0] == 3 && output[4 * kGiB - 1] == 3);
  EXPECT(output[4 * kGiB] == 21 && output[input.size() - 1] == 21 && output.back() == 0);
  runtime.finalize();
}

// Prints, for each size, what the rank holds after the call, and the most that it ever held.
void own_memory(const std::string& sizes) {
  Runtime runtime;
  const Communicator world = runtime.world();
  const std::vector<std::uint64_t> rising_sizes = detail::parse_byte_list(sizes, "the sizes");
  const auto memory = map_anonymous(rising_sizes.back());
  ::madvise(memory.data(), memory.size(), MADV_NOHUGEPAGE);  // or more than a size is resident
  for (const std::uint64_t bytes : rising_sizes) {
    std::memset(memory.data(), 1, bytes);
    world.all_reduce(memory.first(bytes), Op::sum);
    EXPECT(memory[0] == world.size() && memory[bytes - 1] == world.size());
    world.barrier();
    const long buffer_kib = long(bytes / detail::kKiB);
    const char* const rollup = "/proc/self/smaps_rollup";
    std::printf("{\"rank\": %d, \"own_kib\": %ld, \"peak_kib\": %ld}\n", world.rank(),
                kib_in(rollup, "Pss_Anon") + kib_in(rollup, "Pss_Shmem") - buffer_kib,
                kib_in("/proc/self/status", "VmHWM") - buffer_kib);
    world.barrier();
  }
  runtime.finalize();
}

}  // namespace ringrun::scenarios
