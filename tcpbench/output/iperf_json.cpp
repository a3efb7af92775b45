#include "tcpbench/output/iperf_json.hpp"

#include "tcpbench/output/text.hpp"
#include "tcpbench/protocol/json.hpp"
#include "tcpbench/streams/data_stream.hpp"

namespace ringrun::detail::tcpbench {
namespace {

// The second direction of a two-way test has keys of its own.
std::string sum_key(const TestReport& report, Direction direction, const char* name) {
  const bool second = report.parameters.bidirectional && direction == Direction::to_client;
  return name + std::string(second ? "_bidir_reverse" : "");
}

Json rate_json(double start_seconds, const Counters& counters, bool sender) {
  Json entry{{"start", start_seconds},
             {"end", start_seconds + counters.seconds},
             {"seconds", counters.seconds},
             {"bytes", counters.bytes},
             {"bits_per_second", counters.bits_per_second()}};
  if (counters.retransmits >= 0) entry["retransmits"] = counters.retransmits;
  entry["sender"] = sender;
  return entry;
}

void add_loss(Json& entry, const Counters& counters) {
  entry["jitter_ms"] = counters.jitter_seconds * 1e3;
  entry["lost_packets"] = counters.lost;
  entry["packets"] = counters.packets;
  entry["lost_percent"] = counters.lost_percent();
  entry["out_of_order"] = counters.out_of_order;
  entry["socket_overflows"] = counters.overflowed;
}

Json test_start_json(const TestReport& report) {
  const Parameters& asked = report.parameters;
  const int offload = uses_offload(asked) ? 1 : 0;
  return {{"protocol", asked.udp ? "UDP" : "TCP"},
          {"num_streams", asked.streams},
          {"blksize", asked.block_bytes},
          {"omit", seconds_value(asked.omit_seconds)},
          {"duration", seconds_value(asked.seconds)},
          {"bytes", asked.total_bytes},
          {"blocks", asked.total_blocks},
          {"reverse", asked.reverse ? 1 : 0},
          {"tos", asked.type_of_service},
          {"target_bitrate", asked.bits_per_second},
          {"bidir", asked.bidirectional ? 1 : 0},
          {"fqrate", asked.kernel_bits_per_second},
          {"interval", seconds_value(report.interval_seconds)},
          {"gso", offload},
          {"gro", offload}};
}

Json start_json(const TestReport& report) {
  const Parameters& asked = report.parameters;
  Json start{{"connected", Json::array()}, {"version", "ringrun " RINGRUN_VERSION_TEXT}};
  for (const StreamReport& stream : report.streams) {
    start["connected"].push_back({{"socket", stream.socket},
                                  {"local_host", stream.local.host()},
                                  {"local_port", stream.local.port()},
                                  {"remote_host", stream.remote.host()},
                                  {"remote_port", stream.remote.port()}});
  }
  start["system_info"] = system_text();
  const std::int64_t start_ms = report.start_time.time_since_epoch() / std::chrono::milliseconds(1);
  start["timestamp"] = {{"time", date_text(report.start_time)},
                        {"timesecs", start_ms / 1000},
                        {"timemillisecs", start_ms}};
  start[report.is_client ? "connecting_to" : "accepted_connection"] = {{"host", report.peer_host},
                                                                       {"port", report.peer_port}};
  start["cookie"] = report.cookie;
  if (report.streams.empty()) return start;
  if (!asked.udp && asked.segment_bytes != 0) start["tcp_mss"] = asked.segment_bytes;
  if (!asked.udp && asked.segment_bytes == 0) {
    start["tcp_mss_default"] = report.default_segment_bytes;
  }
  start["target_bitrate"] = asked.bits_per_second;
  start["fq_rate"] = asked.kernel_bits_per_second;
  start["sock_bufsize"] = asked.window_bytes;
  start["sndbuf_actual"] = report.send_buffer_bytes;
  start["rcvbuf_actual"] = report.receive_buffer_bytes;
  start["test_start"] = test_start_json(report);
  return start;
}

Json interval_json(const TestReport& report, const IntervalReport& interval) {
  const bool udp = report.parameters.udp;
  const auto entry_of = [&](const Counters& counters, bool sender) {
    Json entry = rate_json(interval.start_seconds, counters, sender);
    if (udp && sender) entry["packets"] = counters.packets;
    if (udp && !sender) add_loss(entry, counters);
    entry["omitted"] = interval.omitted;
    return entry;
  };
  Json result{{"streams", Json::array()}};
  for (std::size_t index = 0; index < report.streams.size(); ++index) {
    const StreamReport& stream = report.streams[index];
    const StreamSample& sample = interval.streams[index];
    Json entry = entry_of(sample.counters, stream.sending);
    entry["socket"] = stream.socket;
    if (!udp && stream.sending) {
      entry["snd_cwnd"] = sample.tcp.congestion_window_bytes;
      entry["snd_wnd"] = sample.tcp.peer_window_bytes;
      entry["rtt"] = sample.tcp.rtt_us;
      entry["rttvar"] = sample.tcp.rtt_variation_us;
      entry["pmtu"] = sample.tcp.path_mtu;
      entry["reorder"] = sample.tcp.reorderings;
    }
    result["streams"].push_back(std::move(entry));
  }
  for (const Direction direction : report.directions()) {
    result[sum_key(report, direction, "sum")] =
        entry_of(report.total(interval, direction), report.sends(direction));
  }
  return result;
}

// iperf3's one figure for UDP has the sender's bytes and the receiver's losses.
Json blended_udp_json(const std::optional<Counters>& sent, const std::optional<Counters>& received,
                      bool sender) {
  Json entry = rate_json(0, sent.value_or(received.value_or(Counters{})), sender);
  add_loss(entry, received.value_or(sent.value_or(Counters{})));
  return entry;
}

Json stream_end_json(const StreamReport& stream, bool udp) {
  Json ends = Json::object();
  if (udp) ends["udp"] = blended_udp_json(stream.sent, stream.received, stream.sending);
  if (!udp && stream.sent) {
    Json& entry = ends["sender"] = rate_json(0, *stream.sent, stream.sending);
    entry["max_snd_cwnd"] = stream.most_congestion_window_bytes;
    entry["max_snd_wnd"] = stream.most_peer_window_bytes;
    entry["max_rtt"] = stream.most_rtt_us;
    entry["min_rtt"] = stream.least_rtt_us;
    entry["mean_rtt"] = static_cast<std::uint32_t>(stream.mean_rtt_us);
    entry["reorder"] = stream.reorderings;
  }
  if (!udp && stream.received) ends["receiver"] = rate_json(0, *stream.received, stream.sending);
  for (Json& entry : ends) entry["socket"] = stream.socket;
  return ends;
}

Json end_json(const TestReport& report) {
  Json end = Json::object();
  if (report.streams.empty()) return end;
  const bool udp = report.parameters.udp;
  for (const StreamReport& stream : report.streams) {
    end["streams"].push_back(stream_end_json(stream, udp));
  }
  for (const Direction direction : report.directions()) {
    const bool sends = report.sends(direction);
    if (udp) {
      end[sum_key(report, direction, "sum")] = blended_udp_json(
          report.total(direction, End::sender), report.total(direction, End::receiver), sends);
    }
    for (const End side : {End::sender, End::receiver}) {
      const std::optional<Counters> total = report.total(direction, side);
      if (!total) continue;
      const bool is_sent = side == End::sender;
      Json entry = rate_json(0, *total, udp ? is_sent : sends);
      if (udp) add_loss(entry, *total);
      end[sum_key(report, direction, is_sent ? "sum_sent" : "sum_received")] = std::move(entry);
    }
  }
  end["cpu_utilization_percent"] = {{"host_total", report.local_cpu.total_percent()},
                                    {"host_user", report.local_cpu.user_percent},
                                    {"host_system", report.local_cpu.system_percent},
                                    {"remote_total", report.remote_cpu.total_percent()},
                                    {"remote_user", report.remote_cpu.user_percent},
                                    {"remote_system", report.remote_cpu.system_percent}};
  for (const End side : {End::sender, End::receiver}) {
    const char* key = side == End::sender ? "sender_tcp_congestion" : "receiver_tcp_congestion";
    if (!report.congestion_at(side).empty()) end[key] = report.congestion_at(side);
  }
  return end;
}

void add_labels(Json& object, const Parameters& asked) {
  if (!asked.title.empty()) object["title"] = asked.title;
  if (!asked.extra_data.empty()) object["extra_data"] = asked.extra_data;
}

Json server_output_members(const ServerOutput& output) {
  Json members = Json::object();
  if (!output.json.empty()) members["server_output_json"] = parse_object(output.json);
  if (!output.text.empty()) members["server_output_text"] = output.text;
  return members;
}

std::string event_line(const TestReport& report, const std::string& name, const Json& data) {
  Json event{{"event", name}, {"data", data}};
  if (!report.is_client) event["test"] = report.test_number;
  return to_text(event) + "\n";
}

}  // namespace

std::string start_event(const TestReport& report) {
  Json start = start_json(report);
  add_labels(start, report.parameters);
  return event_line(report, "start", start);
}

std::string interval_event(const TestReport& report, const IntervalReport& interval) {
  return event_line(report, "interval", interval_json(report, interval));
}

std::string closing_events(const TestReport& report) {
  std::string lines = report.error.empty() ? "" : event_line(report, "error", report.error);
  const Json outputs = server_output_members(report.server_output);
  for (const auto& output : outputs.items()) {
    lines += event_line(report, output.key(), output.value());
  }
  return lines + event_line(report, "end", end_json(report));
}

std::string iperf_document(const TestReport& report, int exit_status) {
  Json document{{"start", start_json(report)}, {"intervals", Json::array()}};
  for (const IntervalReport& interval : report.intervals) {
    document["intervals"].push_back(interval_json(report, interval));
  }
  document["end"] = end_json(report);
  add_labels(document, report.parameters);
  document.update(server_output_members(report.server_output));
  if (!report.error.empty()) {
    document["error"] = report.error;
    document["exit_status"] = exit_status;
  }
  return to_text(document, 2);
}

}  // namespace ringrun::detail::tcpbench
