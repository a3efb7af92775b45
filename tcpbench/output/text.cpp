#include "tcpbench/output/text.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <cctype>

namespace ringrun::detail::tcpbench {
namespace {

// "12.0 MBytes" or " 101 Mbits". As in iperf3, bytes go by 1024 and bits by 1000.
std::string amount_text(double bytes, char unit) {
  constexpr std::string_view kPrefixes = " KMGT";
  const bool in_bytes = std::isupper(unit) != 0;
  const double step = in_bytes ? 1024 : 1000;
  double value = in_bytes ? bytes : 8 * bytes;
  const std::size_t chosen = kPrefixes.find(static_cast<char>(std::toupper(unit)));
  std::size_t power = 0;
  for (; chosen == std::string_view::npos ? value >= step && power < 4 : power < chosen; ++power) {
    value /= step;
  }
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return fmt::format("{:4.{}f} {}{}", value, decimals, trim(kPrefixes.substr(power, 1)),
                     in_bytes ? "Bytes" : "bits");
}

constexpr int kSumRow = -1;

std::string row_text(const TestReport& report, int socket, Direction direction,
                     double start_seconds, const Counters& counters, char unit) {
  std::string row = socket == kSumRow ? "[SUM]" : fmt::format("[{:3}]", socket);
  if (report.parameters.bidirectional) {
    row +=
        fmt::format("[{}-{}]", report.sends(direction) ? "TX" : "RX", report.is_client ? 'C' : 'S');
  }
  return row + fmt::format(" {:6.2f}-{:<6.2f} sec  {}  {}/sec", start_seconds,
                           start_seconds + counters.seconds,
                           amount_text(static_cast<double>(counters.bytes), 'A'),
                           amount_text(counters.bits_per_second() / 8, unit));
}

std::string loss_text(const Counters& counters) {
  return fmt::format("  {:5.3f} ms  {}/{} ({:.3g}%)", counters.jitter_seconds * 1e3, counters.lost,
                     counters.packets, counters.lost_percent());
}

std::string retransmit_text(const Counters& counters) {
  return counters.retransmits < 0 ? "     " : fmt::format("  {:3}", counters.retransmits);
}

std::string heading_text(const TestReport& report, const char* extra_columns) {
  return fmt::format("[ ID]{} Interval           Transfer     Bitrate{}\n",
                     report.parameters.bidirectional ? "[Role]" : "", extra_columns);
}

constexpr const char* kLossColumns = "         Jitter    Lost/Total Datagrams";

std::string totals_text(const TestReport& report, int socket, Direction direction,
                        const std::optional<Counters>& counters, End end, char unit) {
  if (!counters) return "";
  return row_text(report, socket, direction, 0, *counters, unit) +
         (report.parameters.udp ? loss_text(*counters)
                                : retransmit_text(*counters) + "           ") +
         (end == End::sender ? "  sender\n" : "  receiver\n");
}

std::string remarks_text(const TestReport& report, Direction direction) {
  const std::optional<Counters> received = report.total(direction, End::receiver);
  std::string text;
  if (received && received->out_of_order > 0) {
    text += fmt::format("{} datagrams arrived out of order\n", received->out_of_order);
  }
  if (received && received->overflowed > 0) {
    text += "The receiving socket overflowed, so not all of the loss is the network's; try -w\n";
  }
  return text;
}

// Replaces control characters, so that a peer's text cannot control the terminal.
std::string without_controls(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const int code = text[at] & 0xff;
    const bool is_c0 = (code < 0x20 && code != '\n' && code != '\t') || code == 0x7f;
    const bool is_c1 = code == 0xc2 && (text[at + 1] & 0xe0) == 0x80;  // in UTF-8
    if (is_c0 || is_c1) text[at] = '?';
    if (is_c1) text[++at] = '?';
  }
  return text;
}

std::string connection_details(const TestReport& report) {
  const Parameters& asked = report.parameters;
  std::string text = fmt::format("      Cookie: {}\n", report.cookie);
  if (!asked.udp && asked.segment_bytes != 0) {
    text += fmt::format("      TCP MSS: {}\n", asked.segment_bytes);
  } else if (!asked.udp) {
    text += fmt::format("      TCP MSS: {} (default)\n", report.default_segment_bytes);
  }
  if (asked.bits_per_second == 0) return text;
  return text + fmt::format("      Target Bitrate: {}\n", asked.bits_per_second);
}

std::string plan_text(const Parameters& asked) {
  const std::string length =
      asked.total_bytes != 0    ? fmt::format("{} bytes to send", asked.total_bytes)
      : asked.total_blocks != 0 ? fmt::format("{} blocks to send", asked.total_blocks)
                                : fmt::format("{:g} second test", asked.seconds);
  return fmt::format(
      "Starting Test: protocol: {}, {} streams, {} byte blocks, omitting {:g} seconds, {}, tos "
      "{}\n",
      asked.udp ? "UDP" : "TCP", asked.streams, asked.block_bytes, asked.omit_seconds, length,
      asked.type_of_service);
}

std::string closing_details(const TestReport& report) {
  const bool sends = report.streams.front().sending;
  const auto cpu_text = [](bool sender, const CpuUse& cpu) {
    return fmt::format("{} {:.1f}% ({:.1f}%u/{:.1f}%s)", sender ? "sender" : "receiver",
                       cpu.total_percent(), cpu.user_percent, cpu.system_percent);
  };
  std::string text =
      fmt::format("CPU Utilization: local/{}, remote/{}\n", cpu_text(sends, report.local_cpu),
                  cpu_text(!sends, report.remote_cpu));
  for (const End end : {End::sender, End::receiver}) {
    if (report.congestion_at(end).empty()) continue;
    text += fmt::format("{}_tcp_congestion {}\n", end == End::sender ? "snd" : "rcv",
                        report.congestion_at(end));
  }
  return without_controls(text);
}

}  // namespace

std::string system_text() {
  utsname system{};
  ::uname(&system);
  return fmt::format("{} {} {} {} {}", system.sysname, system.nodename, system.release,
                     system.version, system.machine);
}

std::string date_text(WallClock::time_point time) {
  return fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(WallClock::to_time_t(time)));
}

std::string server_output_text(const TestReport& report) {
  const ServerOutput& output = report.server_output;
  std::string text;
  if (!output.json.empty()) text += fmt::format("\nServer JSON output:\n{}\n", output.json);
  if (!output.text.empty()) text += fmt::format("\nServer output:\n{}\n", output.text);
  return without_controls(text);
}

std::string opening_text(const TestReport& report, bool verbose) {
  const Parameters& asked = report.parameters;
  std::string text;
  if (verbose) {
    text = fmt::format("ringrun {}\n{}\nTime: {}\n", RINGRUN_VERSION_TEXT, system_text(),
                       date_text(report.start_time));
  }
  text += fmt::format("{} {}, port {}\n",
                      report.is_client ? "Connecting to host" : "Accepted connection from",
                      report.peer_host, report.peer_port);
  if (report.is_client && asked.reverse) {
    text += fmt::format("Reverse mode, remote host {} is sending\n", report.peer_host);
  }
  if (verbose) text += connection_details(report);
  for (const StreamReport& stream : report.streams) {
    text += fmt::format("[{:3}] local {} connected to {}\n", stream.socket, stream.local.text(),
                        stream.remote.text());
  }
  if (verbose) text += plan_text(asked);
  const bool sends = asked.bidirectional || report.streams.front().sending;
  const char* tcp_columns = sends ? "         Retr  Cwnd         RTT" : "";
  const char* udp_columns =
      sends && !asked.bidirectional ? "         Total Datagrams" : kLossColumns;
  return text + heading_text(report, asked.udp ? udp_columns : tcp_columns);
}

std::string interval_text(const TestReport& report, const IntervalReport& interval, char unit) {
  std::string text;
  const auto add_row = [&](int socket, Direction direction, const Counters& counters,
                           const TcpState* tcp) {
    text += row_text(report, socket, direction, interval.start_seconds, counters, unit);
    if (report.parameters.udp) {
      text += report.sends(direction) ? fmt::format("  {}", counters.packets) : loss_text(counters);
    } else if (report.sends(direction)) {
      text += retransmit_text(counters);
      if (tcp != nullptr) {
        text += fmt::format("   {}  {:.3f} ms",
                            amount_text(static_cast<double>(tcp->congestion_window_bytes), 'A'),
                            tcp->rtt_us * 1e-3);
      }
    }
    text += interval.omitted ? "  (omitted)\n" : "\n";
  };
  for (const Direction direction : report.directions()) {
    for (std::size_t index = 0; index < report.streams.size(); ++index) {
      if (report.streams[index].direction != direction) continue;
      const StreamSample& sample = interval.streams[index];
      add_row(report.streams[index].socket, direction, sample.counters, &sample.tcp);
    }
    if (report.parameters.streams > 1) {
      add_row(kSumRow, direction, report.total(interval, direction), nullptr);
    }
  }
  return text;
}

std::string summary_text(const TestReport& report, char unit, bool verbose) {
  if (report.streams.empty()) return "";
  std::string text = "- - - - - - - - - - - - - - - - - - - - - - - - -\n";
  if (verbose && report.error.empty()) text += "Test Complete. Summary Results:\n";
  text += heading_text(report, report.parameters.udp ? kLossColumns : "         Retr");
  for (const Direction direction : report.directions()) {
    for (const StreamReport& stream : report.streams) {
      if (stream.direction != direction) continue;
      for (const End end : {End::sender, End::receiver}) {
        text += totals_text(report, stream.socket, direction, stream.at(end), end, unit);
      }
    }
    for (const End end : {End::sender, End::receiver}) {
      if (report.parameters.streams == 1) break;
      text += totals_text(report, kSumRow, direction, report.total(direction, end), end, unit);
    }
    text += remarks_text(report, direction);
  }
  if (!report.error.empty()) return text;
  if (verbose) return text + closing_details(report);
  return text + fmt::format("CPU use: local {:.1f}%, remote {:.1f}% (of one CPU)\n",
                            report.local_cpu.total_percent(), report.remote_cpu.total_percent());
}

}  // namespace ringrun::detail::tcpbench
