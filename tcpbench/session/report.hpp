// What one end knows of a test.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tcpbench/net/socket.hpp"
#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {

using WallClock = std::chrono::system_clock;

enum class Direction { to_server, to_client };
enum class End { sender, receiver };

struct StreamSample {
  Counters counters;
  TcpState tcp;
  // Bytes received or, at a TCP sender, acknowledged: those that only filled a buffer are left out.
  std::int64_t delivered_bytes = 0;
};

struct IntervalReport {
  double start_seconds = 0;
  bool omitted = false;
  bool last = false;  // it ends when the streams do, and may be short
  std::vector<StreamSample> streams;
  WallClock::time_point end_time;
};

struct StreamReport {
  int socket = -1;
  Address local;
  Address remote;
  Direction direction = Direction::to_server;
  bool sending = false;
  // The other end's is missing if the test broke off.
  std::optional<Counters> sent;
  std::optional<Counters> received;
  // Over the intervals, at a TCP sender.
  std::uint64_t most_congestion_window_bytes = 0;
  std::uint32_t most_peer_window_bytes = 0;
  std::uint32_t least_rtt_us = 0;
  std::uint32_t most_rtt_us = 0;
  double mean_rtt_us = 0;
  std::uint32_t reorderings = 0;

  const std::optional<Counters>& at(End end) const { return end == End::sender ? sent : received; }
};

struct TestReport {
  bool is_client = true;
  int test_number = 0;  // counted by a server
  std::string peer_host;
  std::uint16_t peer_port = 0;
  std::string cookie;
  WallClock::time_point start_time;
  Parameters parameters;
  double interval_seconds = 0;
  int default_segment_bytes = 0;
  int send_buffer_bytes = 0;
  int receive_buffer_bytes = 0;
  std::vector<StreamReport> streams;  // empty if the test never started
  std::vector<IntervalReport> intervals;
  std::vector<double> round_trip_seconds;
  CpuUse local_cpu;
  CpuUse remote_cpu;
  std::string local_congestion;
  std::string remote_congestion;
  std::string error;  // empty if the test passed
  bool interrupted = false;
  ServerOutput server_output;  // at a client that asked for it

  std::vector<Direction> directions() const;
  bool sends(Direction direction) const { return is_client == (direction == Direction::to_server); }
  std::optional<Counters> total(Direction direction, End end) const;
  Counters total(const IntervalReport& interval, Direction direction) const;
  // Of the first stream, which must exist.
  const std::string& congestion_at(End end) const {
    return streams.front().sending == (end == End::sender) ? local_congestion : remote_congestion;
  }
  // Limits a server's memory for one client, and its output to kMostResultBytesWithOutput.
  std::size_t most_intervals_for_client() const { return 32768 / parameters.socket_count(); }
};

// Each function may be left empty. A server calls them from several threads at once.
struct Observer {
  double interval_seconds = 1;  // 0: one interval for the whole test
  bool keep_intervals = false;
  std::function<void(const TestReport&)> started;
  // A client ends the test when this returns false.
  std::function<bool(const TestReport&, const IntervalReport&)> interval;
  std::function<void(const TestReport&)> ended;
  // At a server whose client asks. The report has both ends' counts.
  std::function<ServerOutput(const TestReport&)> output_for_client;
};

// Completes the report with the other end's counts.
void add_peer_results(TestReport& report, const Results& own, const Results& peer);

}  // namespace ringrun::detail::tcpbench
