// Takes the frames of one-sided communication, which no receive matches.
#pragma once

#include "transport/link.hpp"

namespace ringrun::detail {

class Peer;

class WindowHandler {
 public:
  virtual ~WindowHandler() = default;
  // The oldest frame of the peer's link. It must release a whole frame, and give a header's payload
  // a place. It may send to this peer, and to no other.
  virtual void take(Peer& peer, const Frame& frame, Arrival arrival) = 0;
};

}  // namespace ringrun::detail
