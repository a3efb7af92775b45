#include <linux/tcp.h>

#include <tuple>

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

TEST_CASE("Long frames arrive whole over TCP, however the network cuts the stream") {
  Descriptor senders_end, inlet, outlet, readers_end;
  std::tie(senders_end, inlet) = connect_on_loopback();
  std::tie(outlet, readers_end) = connect_on_loopback();
  struct RelayedPair final : conformance::LinkPair {
    explicit RelayedPair(Protocol protocol)
        : ends{TcpTransport(protocol), TcpTransport(protocol)} {}
    Transport& transport(int side) override { return ends[side]; }
    Link& link(int side) override { return *links[side]; }
    std::array<TcpTransport, 2> ends;
    std::array<Link*, 2> links{};
  } pair(GENERATE(Protocol::automatic, Protocol::eager));
  pair.links = {&pair.ends[0].adopt(std::move(senders_end), 1),
                &pair.ends[1].adopt(std::move(readers_end), 0)};
  const int on = 1;
  REQUIRE(::setsockopt(outlet.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);

  conformance::Scene scene(pair);
  for (const std::size_t bytes : {65'536, 8, 65'535, 131'072, 70'001, 100})
    scene.plan(0, {.bytes = bytes});
  scene.until([&] {
    scene.party(0).step();
    std::array<std::byte, 29> piece{};  // shorter than a prefix
    const ssize_t bytes = ::recv(inlet.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (bytes > 0 && ::send(outlet.get(), piece.data(), bytes, 0) != bytes) FAIL("a short write");
    scene.party(1).step();
    return scene.party(1).done();
  });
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
