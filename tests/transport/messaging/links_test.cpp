#include <linux/tcp.h>

#include "tests/transport/messaging/pairs.hpp"
#include "transport/tcp/link.hpp"

namespace ringrun::detail {

TEST_CASE("Shared-memory links conform") {
  ShmPair pair(GENERATE(Protocol::automatic, Protocol::eager, Protocol::rendezvous));
  conformance::check(pair);
}

TEST_CASE("TCP links conform") {
  TcpPair pair(GENERATE(Protocol::automatic, Protocol::eager, Protocol::rendezvous));
  conformance::check(pair);
}

TEST_CASE("A burst of short frames shares TCP segments, and arrives with no further call") {
  constexpr unsigned kFrames = 400;
  TcpPair pair(Protocol::automatic);
  conformance::Scene scene(pair);
  for (unsigned frame = 0; frame < kFrames; ++frame) scene.plan(0, {.bytes = 8, .in_place = true});
  scene.party(0).push();
  REQUIRE(scene.party(0).done());
  scene.until([&] {
    scene.party(1).step();
    return scene.party(1).done();
  });

  tcp_info info{};
  socklen_t bytes = sizeof info;
  const int socket = static_cast<TcpLink&>(pair.link(0)).descriptor();
  REQUIRE(::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &bytes) == 0);
  CHECK(info.tcpi_data_segs_out < kFrames / 2);
}

TEST_CASE("A segment is taken only with the doorbell's password") {
  const Doorbell owner;
  const Doorbell caller;
  const Descriptor file = Segment::create_file();
  REQUIRE(caller.hand_over(file.get(), owner.name(), owner.password() + 1));
  CHECK_FALSE(owner.await_handover(std::chrono::milliseconds(10)));
  REQUIRE(caller.hand_over(file.get(), owner.name(), owner.password()));
  CHECK(owner.await_handover(std::chrono::seconds(60)));
}

}  // namespace ringrun::detail
