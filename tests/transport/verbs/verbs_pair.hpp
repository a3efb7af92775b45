#pragma once

#include <array>
#include <memory>

#include "tests/transport/conformance.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail::conformance {

// Two ranks on any implementation of the verbs.
class VerbsPair : public LinkPair {
 public:
  struct End {
    VerbsApi* api = &system_verbs();
    VerbsSettings settings;
    std::string address = "127.0.0.1";
    int expected_peers = 1;
    int idle_links = 0;  // opened first, so that they have the staging areas
    VerbsSurroundings surroundings{};
  };

  void connect(Protocol protocol, const End& first, const End& second) {
    const std::array ends{first, second};
    std::array<std::string, 2> offers;
    for (const int side : {0, 1}) {
      const End& end = ends.at(side);
      transports_.at(side) = VerbsTransport::open(end.settings, protocol, end.expected_peers, {},
                                                  *end.api, end.surroundings);
      for (int idle = 0; idle < end.idle_links; ++idle) transport(side).make_offer(2 + idle, "");
      offers.at(side) = transport(side).make_offer(1 - side, end.address);
    }
    for (const int side : {0, 1}) transport(side).take_offer(1 - side, offers.at(1 - side));
  }

  void disconnect() { transports_ = {}; }

  VerbsTransport& transport(int side) override { return *transports_.at(side); }
  Link& link(int side) override { return transport(side).link(1 - side); }

  // As the library's allocator does, it goes on without registration at the limit.
  std::byte* special_memory(int side, std::size_t bytes) override {
    std::byte* const memory = plain_memory(bytes);
    try {
      transport(side).register_memory(memory, bytes);
    } catch (const Error& error) {
      if (error.fault() != Fault::out_of_memory) throw;
    }
    return memory;
  }

 private:
  std::array<std::unique_ptr<VerbsTransport>, 2> transports_;
};

}  // namespace ringrun::detail::conformance
