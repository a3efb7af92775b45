#include "tests/runtime/check/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace ringrun::check {

std::vector<Edge> edges_up_to(std::size_t most_bytes) {
  constexpr std::size_t kCacheLinePayloadBytes = 48;
  std::vector<Edge> edges;
  for (const int step : {-1, 0, 1}) {
    if (most_bytes >= kCacheLinePayloadBytes) edges.push_back({kCacheLinePayloadBytes, step});
    for (std::size_t bytes = 1; bytes <= most_bytes; bytes *= 2) edges.push_back({bytes, step});
  }
  return edges;
}

std::size_t Case::choose_count(std::size_t element_bytes, int blocks) {
  constexpr std::size_t kPrimes[] = {2, 3, 5, 7, 11, 13, 31, 97, 509, 1021, 4099, 16411, 65537};
  const std::size_t most = std::max<std::size_t>(1, most_bytes / element_bytes / blocks);
  if (!edge && constraints.only_long_counts) return most - shape.below(most / 4 + 1);
  if (!edge) {
    switch (shape.below(8)) {
      case 0: return shape.below(2);
      case 1: return std::min(most, shape.below(ranks + 2));
      case 2: return std::min(most, kPrimes[shape.below(std::size(kPrimes))]);
      case 3:
      case 4: return shape.below((most >> shape.below(std::bit_width(most))) + 1);
      default: {
        const std::vector<Edge> edges = edges_up_to(most_bytes);
        edge = edges[shape.below(edges.size())];
      }
    }
  }
  // A threshold may apply to one block or to all of them.
  std::size_t count = edge->bytes / element_bytes;
  if (shape.one_in(3) || count > most) count /= blocks;
  return count == 0 && edge->step < 0 ? 0 : count + edge->step;
}

std::size_t Case::choose_each(std::size_t choices) {
  const bool differ = layout.one_in(4);
  return Random(layout.next()).branch(differ ? rank : 0).below(choices);
}

Buffer& Case::add_buffer(std::size_t bytes) {
  constexpr Memory kKinds[] = {Memory::heap, Memory::heap, Memory::library, Memory::registered};
  constexpr const char* kNames[] = {"heap",   "library", "registered", "device",
                                    "pooled", "managed", "pinned"};
  constexpr std::size_t kMisalignments[] = {0, 0, 0, 8, 1, 3, 17, 60};
  // Ranks hold different numbers of buffers, so this must not advance the shared sequence.
  Random random = layout.branch(0);
  if (random.one_in(4)) random = random.branch(rank).branch(buffers.size());
  const Memory drawn = kKinds[random.below(std::size(kKinds))];
  Memory memory = constraints.only_library_memory ? Memory::library : drawn;
  if (constraints.only_device_memory) memory = Memory::device;
  if (constraints.mixes_in_cuda_memory) {
    Random own = layout.branch(1).branch(rank).branch(buffers.size());
    memory = own.one_in(2) ? Memory::device : Memory(own.below(std::size(kNames)));
  }
  if (bytes == 0) traits.insert("empty");
  std::size_t misalignment = kMisalignments[random.below(std::size(kMisalignments))];
  if (constraints.only_device_memory && needs_alignment) misalignment &= 8;  // as kernels need
  describe(fmt::format("{} B of {} memory at +{}", bytes, kNames[int(memory)], misalignment));
  return buffers.emplace_back(runtime, memory, bytes, misalignment);
}

Pattern Case::bytes_of_block(int from, int to) const {
  Random random = source_of(from, to);
  Pattern pattern(127);
  for (std::uint8_t& byte : pattern) byte = std::uint8_t(random.next());
  return pattern;
}

std::size_t Case::uneven_count(int from, int to, std::size_t most) const {
  Random random = shape.branch(from).branch(to);
  switch (random.below(4)) {
    case 0: return 0;
    case 1: return most;
    default: return random.below(most + 1);
  }
}

}  // namespace ringrun::check
