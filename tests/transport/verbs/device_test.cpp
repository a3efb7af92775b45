// The transport on a real device: Soft-RoCE in the VM, or this machine's own. tests/vm starts it.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/descriptor.hpp"
#include "base/mapping.hpp"
#include "launcher/modes/rdmabench/pair_check.hpp"
#include "tests/transport/verbs/remote_access_check.hpp"
#include "tests/transport/verbs/star.hpp"
#include "tests/transport/verbs/verbs_pair.hpp"

namespace ringrun::detail {
namespace {

using conformance::Pattern;
using conformance::Scene;

class DevicePair : public conformance::VerbsPair {
 public:
  // A dead peer takes seconds to notice, so only one protocol waits for that.
  explicit DevicePair(Protocol protocol) : waits_(protocol == Protocol::automatic) {
    const End end{.settings = {.timeout_seconds = 8}};
    connect(protocol, end, end);
  }

  bool notices_closed_peer() const override { return waits_; }

 private:
  bool waits_;
};

TEST_CASE("verbs links conform on the device", "[conformance]") {
  const auto protocol = GENERATE(Protocol::automatic, Protocol::eager, Protocol::rendezvous);
  CAPTURE(protocol);
  DevicePair pair(protocol);
  conformance::check(pair);
}

TEST_CASE("RDMA reads and writes share a link with its frames on the device") {
  DevicePair pair(Protocol::automatic);
  conformance::check_remote_access(pair, 1, 20);
}

TEST_CASE("more peers than the pool was made for share it on the device") {
  conformance::Star star(Protocol::automatic);
  star.open_hub(system_verbs(), 1);
  for (int peer = 0; peer < 4; ++peer) star.add_peer(system_verbs());
  // The shared queue runs dry while the hub computes.
  for (auto& ray : star.rays) ray.plan_inward({.bytes = 100, .in_place = true}, 16);
  star.repeat(100, [](auto& ray) {
    ray.outer.step();
    ::poll(nullptr, 0, 1);
  });
  star.run();

  // The last peer begins with fragments, and is then lent the first one's area.
  conformance::Star::Ray& last = star.rays.back();
  for (int round = 0; round < 40; ++round) {
    last.plan_inward({.bytes = 20000, .in_place = true});
    star.run();
  }
  REQUIRE(last.transport->traffic().fragmented_bytes > 0);
  REQUIRE(last.transport->traffic().staged_bytes > 0);

  star.run_mixture(1, 20);
  star.rays.front().inner.link().close();
  last.plan_inward({.bytes = 100, .in_place = true}, 40);
  star.run(last);
}

TEST_CASE("links outlive fork() and system()") {
  DevicePair pair(Protocol::automatic);
  Scene scene(pair);
  std::array<int, 2> gate{};
  REQUIRE(::pipe(gate.data()) == 0);
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    // It stays, so that the parent's next write to any shared page would have to copy it.
    char nothing = 0;
    ::close(gate[1]);
    ::_exit(static_cast<int>(::read(gate[0], &nothing, 1)));
  }
  conformance::plan_mixture(scene, 5, 60);
  scene.run();
  for (const int end : gate) ::close(end);
  REQUIRE(::waitpid(child, nullptr, 0) == child);

  REQUIRE(std::system("true") == 0);
  conformance::plan_mixture(scene, 6, 60);
  scene.run();
}

TEST_CASE("read-only memory is sent with no copy, and unmapped memory is refused") {
  DevicePair pair(Protocol::automatic);
  constexpr std::size_t kBytes = 256 * kKiB;
  const Mapping source = Mapping::anonymous(kBytes);
  Pattern::fill(source.data(), kBytes, 0, 0);
  REQUIRE(::mprotect(source.data(), kBytes, PROT_READ) == 0);
  pair.transport(0).register_memory(source.data(), kBytes);

  Scene scene(pair);
  scene.party(1).will_receive({.bytes = kBytes, .special_destination = true});
  REQUIRE(pair.link(0).send_from(conformance::header_for(0, 0), source.data(), kBytes));
  scene.until([&] {
    pair.transport(0).poll();
    scene.party(1).step();
    return scene.party(1).received_all() && pair.link(0).zero_copy_ended() == 1;
  });
  REQUIRE(pair.transport(0).traffic().direct_bytes == kBytes);
  REQUIRE(pair.transport(0).deregister_memory(source.data()));

  const void* const unmapped = Mapping::anonymous(kBytes).data();
  REQUIRE_THROWS_WITH(pair.transport(0).register_memory(unmapped, kBytes),
                      Mentions("not accessible"));
}

std::array<RdmaPairReport, 2> check_pair_with(const VerbsSettings& second_settings) {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
  std::array<RdmaPairReport, 2> reports;
  const auto run_end = [&](int side, const VerbsSettings& settings) {
    const Descriptor socket(ends.at(side));
    const auto exchange = [&](const std::string& text) {
      std::string answer(4 * kKiB, '\0');
      ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
      const ssize_t bytes = ::recv(socket.get(), answer.data(), answer.size(), 0);
      conformance::expect(bytes > 0, "both ends exchange equally often");
      return answer.substr(0, bytes);
    };
    reports.at(side) =
        check_rdma_pair(settings, {side == 0 ? "second" : "first", side == 0, "", exchange}, 0.02);
  };
  std::jthread second(run_end, 1, second_settings);
  run_end(0, {});
  second.join();
  return reports;
}

TEST_CASE("the pair check tells both ends the same") {
  const auto [first, second] = check_pair_with({.mtu_bytes = 512});
  REQUIRE((first.problem + second.problem).empty());
  REQUIRE(first.mtu_bytes == 512);
  REQUIRE(std::min({first.bits_per_second_out, first.bits_per_second_in, first.median_us}) > 0);
  REQUIRE(first.bits_per_second_out == second.bits_per_second_in);
  REQUIRE(first.median_us == second.median_us);

  const auto [told, failed] = check_pair_with({.device = "nosuch0"});
  REQUIRE_THAT(failed.problem, Mentions("nosuch0"));
  REQUIRE(told.problem == "on second: " + failed.problem);
}

}  // namespace
}  // namespace ringrun::detail
