// Random RDMA reads and writes of exposed memory, while frames go both ways on the same link.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "tests/transport/verbs/verbs_pair.hpp"

namespace ringrun::detail::conformance {

inline void check_remote_access(VerbsPair& pair, unsigned seed, int accesses) {
  constexpr std::size_t kExposedBytes = 300 * kKiB;
  std::mt19937 random(seed);
  Scene scene(pair);
  plan_mixture(scene, seed, accesses);
  std::byte* const exposed = pair.plain_memory(kExposedBytes);
  const RemoteKeys keys = pair.transport(1).expose_memory(exposed, kExposedBytes);
  const std::array buffers{pair.plain_memory(kExposedBytes), pair.special_memory(0, kExposedBytes)};
  RemoteAccess& access = pair.transport(0).remote_access(1);
  std::vector<std::byte> expected(kExposedBytes);

  const auto move = [&](bool writes, std::byte* data, std::size_t offset, std::size_t bytes) {
    std::size_t begun = 0;
    scene.until([&] {
      for (std::size_t part = 1; part > 0 && begun < bytes; begun += part) {
        const ExposedMemory remote{reinterpret_cast<std::uintptr_t>(exposed) + offset + begun,
                                   keys};
        part = writes ? access.write(data + begun, bytes - begun, remote)
                      : access.read(data + begun, bytes - begun, remote);
      }
      scene.step();
      return begun == bytes && access.has_ended(access.ticket());
    });
  };
  std::size_t moved_bytes = 0;
  for (int turn = 0; turn < accesses; ++turn) {
    const std::size_t bytes = 1 + random() % (kExposedBytes >> random() % 16);
    const std::size_t offset = random() % (kExposedBytes - bytes + 1);
    std::byte* const source = buffers.at(random() % 2);
    std::generate_n(source, bytes, [next = random()]() mutable { return std::byte(++next % 251); });
    std::copy_n(source, bytes, expected.data() + offset);
    move(true, source, offset, bytes);

    // A read that follows a write finds it in memory, and so does the peer's processor afterwards.
    std::byte* const destination = buffers.at(random() % 2);
    std::fill_n(destination, bytes, std::byte{0xff});
    move(false, destination, offset, bytes);
    REQUIRE(std::equal(destination, destination + bytes, expected.data() + offset));
    REQUIRE(std::equal(expected.begin(), expected.end(), exposed));
    moved_bytes += 2 * bytes;
  }
  scene.run();
  REQUIRE(pair.transport(0).traffic().accessed_bytes == moved_bytes);
  pair.transport(1).withdraw_memory(keys);
}

}  // namespace ringrun::detail::conformance
