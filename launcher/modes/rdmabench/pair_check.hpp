// A short test of RDMA between two processes, for `ringrun doctor`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "transport/verbs/settings.hpp"

namespace ringrun::detail {

// How two processes that measure together talk, by some other way than RDMA.
struct RdmaPartner {
  std::string name;           // for messages, such as "h2"
  bool leads = false;         // whether this end leads; exactly one of the two does
  std::string local_address;  // the IP address from which TCP reached the partner, if known
  // Sends a short text and returns the partner's. Both ends call it equally often.
  std::function<std::string(const std::string&)> exchange;
};

struct RdmaPairReport {
  std::string problem;  // in plain words, from whichever end met it; empty if the pair works
  std::string path;     // both devices and GIDs, once the two have connected
  int mtu_bytes = 0;
  double bits_per_second_out = 0;  // RDMA writes of 64 KiB from this end to the partner
  double bits_per_second_in = 0;
  double median_us = 0;              // half the round trip of a small send
  std::int64_t retransmissions = 0;  // by this end's port, if it counts them
};

// Both ends call this at once. It spends about `seconds` on each direction, or 8 s on a dead path,
// and checks the payloads. It throws only what `exchange` throws.
RdmaPairReport check_rdma_pair(const VerbsSettings& settings, const RdmaPartner& partner,
                               double seconds);

}  // namespace ringrun::detail
