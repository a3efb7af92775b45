#include "tests/transport/messaging/pairs.hpp"

namespace ringrun::detail {

TEST_CASE("Shared-memory links conform") {
  ShmPair pair(GENERATE(Protocol::automatic, Protocol::eager, Protocol::rendezvous));
  conformance::check(pair);
}

TEST_CASE("TCP links conform") {
  TcpPair pair(GENERATE(Protocol::automatic, Protocol::eager, Protocol::rendezvous));
  conformance::check(pair);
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
