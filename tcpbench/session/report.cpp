#include "tcpbench/session/report.hpp"

#include <algorithm>

namespace ringrun::detail::tcpbench {
namespace {

// Counts add up. The time is that of the longest stream, and the jitter is the mean.
void add_stream(Counters& sum, const Counters& part, std::size_t streams) {
  sum.seconds = std::max(sum.seconds, part.seconds);
  sum.bytes += part.bytes;
  if (part.retransmits >= 0) {
    sum.retransmits = std::max<std::int64_t>(0, sum.retransmits) + part.retransmits;
  }
  sum.packets += part.packets;
  sum.lost += part.lost;
  sum.out_of_order += part.out_of_order;
  sum.overflowed += part.overflowed;
  sum.jitter_seconds += part.jitter_seconds / static_cast<double>(streams);
}

Counters without_omitted(const StreamResult& peer, const StreamResult& own,
                         const Parameters& asked) {
  Counters counters = peer.counters;
  if (counters.seconds == 0) counters.seconds = own.counters.seconds;
  if (!asked.udp || asked.omit_seconds == 0) return counters;
  // An old iperf3 does not say how many datagrams it omitted, so this end's count stands in.
  const bool says = peer.omitted_packets >= 0;
  counters.packets -= std::min(counters.packets, says ? peer.omitted_packets : own.omitted_packets);
  const std::int64_t arrived = counters.bytes / static_cast<std::int64_t>(asked.block_bytes);
  counters.lost = std::clamp<std::int64_t>(
      says ? counters.lost - peer.omitted_lost : counters.packets - arrived, 0, counters.lost);
  return counters;
}

// A write returns once the socket's buffer has the bytes. Timed only to its last write, a sender
// would report more than the link can carry.
void time_until_arrival(Counters& sent, const Counters& received) {
  if (received.bytes == 0) return;
  // After an omitted period the receiver also counts what was written during it.
  const double share =
      std::min(1.0, static_cast<double>(sent.bytes) / static_cast<double>(received.bytes));
  sent.seconds = std::max(sent.seconds, share * received.seconds);
}

}  // namespace

std::vector<Direction> TestReport::directions() const {
  if (parameters.bidirectional) return {Direction::to_server, Direction::to_client};
  return {parameters.reverse ? Direction::to_client : Direction::to_server};
}

std::optional<Counters> TestReport::total(Direction direction, End end) const {
  if (streams.empty()) return std::nullopt;
  Counters sum;
  for (const StreamReport& stream : streams) {
    if (stream.direction != direction) continue;
    const std::optional<Counters>& part = stream.at(end);
    if (!part) return std::nullopt;
    add_stream(sum, *part, parameters.streams);
  }
  return sum;
}

Counters TestReport::total(const IntervalReport& interval, Direction direction) const {
  Counters sum;
  for (std::size_t index = 0; index < streams.size(); ++index) {
    if (streams[index].direction != direction) continue;
    add_stream(sum, interval.streams[index].counters, parameters.streams);
  }
  return sum;
}

void add_peer_results(TestReport& report, const Results& own, const Results& peer) {
  report.remote_cpu = peer.cpu;
  report.remote_congestion = peer.congestion;
  for (std::size_t index = 0; index < report.streams.size(); ++index) {
    StreamReport& stream = report.streams[index];
    const StreamResult& here = own.streams[index];
    const StreamResult& there = peer.streams[index];
    (stream.sending ? stream.received : stream.sent) =
        without_omitted(there, here, report.parameters);
    if (!report.parameters.udp && stream.sent && stream.received) {
      time_until_arrival(*stream.sent, *stream.received);
    }
    // A receiver cannot see that the last datagrams are missing. iperf3 stops reading while some
    // are in flight, so they count as lost only if both ends are ringrun.
    const std::int64_t unseen =
        (here.counters.packets - there.counters.packets) * (stream.sending ? 1 : -1);
    if (peer.from_ringrun && unseen > 0 && stream.received) {
      stream.received->packets += unseen;
      stream.received->lost += unseen;
    }
  }
}

}  // namespace ringrun::detail::tcpbench
