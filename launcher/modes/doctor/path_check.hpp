// Measures one path over IP, from its sending end.
#pragma once

#include "launcher/modes/doctor/facts.hpp"
#include "tcpbench/session/client.hpp"

namespace ringrun::detail::doctor {

// For TCP streams that together keep to this rate, with no bursts that could overflow a queue.
tcpbench::Parameters paced_streams(double bits_per_second, int streams, double seconds);

// Paths may share a link. So all paths of a round end a stage before any starts the next, and none
// sees delays or losses that another's stream has caused. A stage that fails throws, and the path
// keeps what came before.
class PathCheck {
 public:
  // `seconds` is the length of the TCP test.
  PathCheck(tcpbench::ClientOptions client, double seconds, const tcpbench::PollFlag& stop,
            PathFacts& path)
      : client_(std::move(client)), seconds_(seconds), stop_(stop), path_(path) {}

  void probe();  // the route, the largest packet and the round trip
  void measure_rate();
  void measure_loss();

 private:
  void measure_retransmissions();
  void measure_datagram_loss();

  tcpbench::ClientOptions client_;
  double seconds_;
  const tcpbench::PollFlag& stop_;
  PathFacts& path_;
  tcpbench::Parameters bulk_;
  int segment_bytes_ = 0;
};

}  // namespace ringrun::detail::doctor
