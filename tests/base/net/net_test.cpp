#include <poll.h>

#include "base/net/interfaces.hpp"
#include "base/net/network_choice.hpp"
#include "base/net/socket.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

std::string parsed(const std::string& host) {
  const std::optional<Address> address = Address::parse(host, 70);
  return address ? address->host_and_port() : "none";
}

TEST_CASE("only numeric addresses are parsed") {
  CHECK(parsed("10.0.0.2") == "10.0.0.2:70");
  CHECK(parsed("FD00:0::2") == "[fd00::2]:70");
  CHECK(parsed("::ffff:10.0.0.2") == "10.0.0.2:70");
  CHECK(parsed("fe80::2%lo") == "[fe80::2%lo]:70");
  for (const char* other : {"", "localhost", "7", "127.1", "10.0.0.256", "a:b"}) {
    CHECK(parsed(other) == "none");
  }
  CHECK(is_own_address("127.0.0.9"));
}

TEST_CASE("a network is named by an interface or by a subnet") {
  using Addresses = std::vector<std::string>;
  const std::vector<Interface> host{{.name = "eth0", .addresses = {"10.0.0.2", "fd00::2"}},
                                    {.name = "ib0", .addresses = {"10.0.130.2", "fd00:1::2"}}};
  CHECK(addresses_on("ib0", host) == Addresses{"10.0.130.2", "fd00:1::2"});
  CHECK(addresses_on("10.0.128.0/17", host) == Addresses{"10.0.130.2"});
  CHECK(addresses_on("10.0.0.0/16", host) == Addresses{"10.0.0.2", "10.0.130.2"});
  CHECK(addresses_on("fd00::/32", host) == Addresses{"fd00::2"});
  CHECK_THROWS_WITH(addresses_on("eth1", host), Mentions("'eth1'") && Mentions("ib0 (10.0.130.2)"));
  for (const char* bad : {"", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/", "fd00::/-1", "eth0,eth1"}) {
    CHECK_THROWS_WITH(check_network_name(bad, "--interface"), Mentions("--interface cannot be"));
  }
}

TEST_CASE("a host is split from its port") {
  CHECK(split_host_port("[fd00::2]:70").host == "fd00::2");
  CHECK(split_host_port("node:70").port == "70");
  CHECK(split_host_port(":70").host == "");
  CHECK(split_host_port("70").host == std::nullopt);
  CHECK(split_host_port("70").port == "70");
}

TEST_CASE("an accepted connection comes with its source") {
  const Descriptor listener = listen_tcp("127.0.0.1", {});
  const Descriptor client = open_socket(AF_INET, SOCK_STREAM);
  REQUIRE(start_connecting(client.get(), Address::local_end(listener.get())) == 0);
  pollfd readable{listener.get(), POLLIN, 0};
  REQUIRE(::poll(&readable, 1, 10'000) == 1);
  Address source;
  CHECK(try_accept(listener.get(), &source).get() >= 0);
  CHECK(source.text() == Address::local_end(client.get()).text());
  CHECK(connect_error(client.get()) == 0);
}

TEST_CASE("a listener stays within its ports") {
  Descriptor first = listen_tcp("127.0.0.1", {});
  const std::uint16_t port = Address::local_end(first.get()).port();
  CHECK_THROWS_WITH(listen_tcp("127.0.0.1", {port, port}), Mentions("--port-range"));
  first.reset();
  CHECK(Address::local_end(listen_tcp("127.0.0.1", {port, port}).get()).port() == port);
}

TEST_CASE("listeners fill a range of ports, and its far end last") {
  constexpr std::uint16_t kFirst = 20100;  // below the ports that the kernel hands out
  const int count = GENERATE(range(1, 11));
  const PortRange ports{kFirst, static_cast<std::uint16_t>(kFirst + count - 1)};
  std::vector<Descriptor> listeners(count);
  for (Descriptor& listener : listeners) listener = listen_tcp("127.0.0.1", ports);
  for (int index = (count + 1) / 2; index < count; ++index) {
    CHECK(Address::local_end(listeners[index].get()).port() == kFirst + index);
  }
}

}  // namespace
}  // namespace ringrun::detail
