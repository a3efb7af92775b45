#include "tcpbench/output/text.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <array>
#include <cctype>
#include <cinttypes>
#include <cmath>
#include <ctime>

#include "tcpbench/output/printed.hpp"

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
  return printed("%4.*f %.*s%s", decimals, value, power == 0 ? 0 : 1, &kPrefixes[power],
                 in_bytes ? "Bytes" : "bits");
}

constexpr int kSumRow = -1;

std::string row_text(const Report& report, int socket, Direction direction, double start_seconds,
                     const Tally& tally, char unit) {
  std::string row = socket == kSumRow ? "[SUM]" : printed("[%3d]", socket);
  if (report.parameters.bidirectional) {
    row += printed("[%s-%c]", report.sends(direction) ? "TX" : "RX", report.is_client ? 'C' : 'S');
  }
  return row + printed(" %6.2f-%-6.2f sec  %s  %s/sec", start_seconds,
                       start_seconds + tally.seconds,
                       amount_text(static_cast<double>(tally.bytes), 'A').c_str(),
                       amount_text(tally.bits_per_second() / 8, unit).c_str());
}

std::string loss_text(const Tally& tally) {
  return printed("  %5.3f ms  %" PRId64 "/%" PRId64 " (%.3g%%)", tally.jitter_seconds * 1e3,
                 tally.lost, tally.packets, tally.lost_percent());
}

std::string retransmit_text(const Tally& tally) {
  return tally.retransmits < 0 ? "     " : printed("  %3" PRId64, tally.retransmits);
}

std::string heading_text(const Report& report, const char* extra_columns) {
  return printed("[ ID]%s Interval           Transfer     Bitrate%s\n",
                 report.parameters.bidirectional ? "[Role]" : "", extra_columns);
}

constexpr const char* kLossColumns = "         Jitter    Lost/Total Datagrams";

std::string totals_text(const Report& report, int socket, Direction direction,
                        const std::optional<Tally>& tally, End end, char unit) {
  if (!tally) return "";
  return row_text(report, socket, direction, 0, *tally, unit) +
         (report.parameters.udp ? loss_text(*tally) : retransmit_text(*tally) + "           ") +
         (end == End::sender ? "  sender\n" : "  receiver\n");
}

std::string remarks_text(const Report& report, Direction direction) {
  const std::optional<Tally> received = report.total(direction, End::receiver);
  std::string text;
  if (received && received->out_of_order > 0) {
    text += printed("%" PRId64 " datagrams arrived out of order\n", received->out_of_order);
  }
  if (received && received->overflowed > 0) {
    text += "The receiving socket overflowed, so not all of the loss is the network's; try -w\n";
  }
  return text;
}

// A peer's words must not drive the terminal, so their control characters are replaced.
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

std::string connection_details(const Report& report) {
  const Parameters& asked = report.parameters;
  std::string text = fmt::format("      Cookie: {}\n", report.cookie);
  if (!asked.udp) {
    text += asked.segment_bytes != 0
                ? printed("      TCP MSS: %" PRIu64 "\n", asked.segment_bytes)
                : printed("      TCP MSS: %d (default)\n", report.default_segment_bytes);
  }
  if (asked.bits_per_second == 0) return text;
  return text + printed("      Target Bitrate: %" PRIu64 "\n", asked.bits_per_second);
}

std::string plan_text(const Parameters& asked) {
  const std::string length =
      asked.total_bytes != 0    ? printed("%" PRIu64 " bytes to send", asked.total_bytes)
      : asked.total_blocks != 0 ? printed("%" PRIu64 " blocks to send", asked.total_blocks)
                                : printed("%g second test", asked.seconds);
  return printed("Starting Test: protocol: %s, %" PRIu64 " streams, %" PRIu64
                 " byte blocks, omitting %g seconds, %s, tos %" PRIu64 "\n",
                 asked.udp ? "UDP" : "TCP", asked.streams, asked.block_bytes, asked.omit_seconds,
                 length.c_str(), asked.type_of_service);
}

std::string closing_details(const Report& report) {
  const bool sends = report.streams.front().sending;
  const auto cpu_text = [](bool sender, const CpuUse& cpu) {
    return printed("%s %.1f%% (%.1f%%u/%.1f%%s)", sender ? "sender" : "receiver",
                   cpu.total_percent(), cpu.user_percent, cpu.system_percent);
  };
  std::string text =
      fmt::format("CPU Utilization: local/{}, remote/{}\n", cpu_text(sends, report.local_cpu),
                  cpu_text(!sends, report.remote_cpu));
  const std::string& at_sender = sends ? report.local_congestion : report.remote_congestion;
  const std::string& at_receiver = sends ? report.remote_congestion : report.local_congestion;
  if (!at_sender.empty()) text += fmt::format("snd_tcp_congestion {}\n", at_sender);
  if (!at_receiver.empty()) text += fmt::format("rcv_tcp_congestion {}\n", at_receiver);
  return without_controls(text);
}

}  // namespace

std::string system_text() {
  utsname system{};
  ::uname(&system);
  return printed("%s %s %s %s %s", system.sysname, system.nodename, system.release, system.version,
                 system.machine);
}

std::string date_text(WallClock::time_point time) {
  const std::time_t seconds = WallClock::to_time_t(time);
  std::tm calendar{};
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT",
                ::gmtime_r(&seconds, &calendar));
  return text.data();
}

std::string server_output_text(const Report& report) {
  const ServerOutput& output = report.server_output;
  std::string text;
  if (!output.json.empty()) text += fmt::format("\nServer JSON output:\n{}\n", output.json);
  if (!output.text.empty()) text += fmt::format("\nServer output:\n{}\n", output.text);
  return without_controls(text);
}

std::string opening_text(const Report& report, bool verbose) {
  const Parameters& asked = report.parameters;
  std::string text;
  if (verbose) {
    text = "ringrun " RINGRUN_VERSION_TEXT "\n" + system_text() +
           "\nTime: " + date_text(report.start_time) + "\n";
  }
  text += printed(report.is_client ? "Connecting to host %s, port %d\n"
                                   : "Accepted connection from %s, port %d\n",
                  report.peer_host.c_str(), report.peer_port);
  if (report.is_client && asked.reverse) {
    text += fmt::format("Reverse mode, remote host {} is sending\n", report.peer_host);
  }
  if (verbose) text += connection_details(report);
  for (const StreamReport& stream : report.streams) {
    text += printed("[%3d] local %s connected to %s\n", stream.socket, stream.local.text().c_str(),
                    stream.remote.text().c_str());
  }
  if (verbose) text += plan_text(asked);
  const bool sends = asked.bidirectional || report.streams.front().sending;
  if (!asked.udp)
    return text + heading_text(report, sends ? "         Retr  Cwnd         RTT" : "");
  return text + heading_text(report, sends && !asked.bidirectional ? "         Total Datagrams"
                                                                   : kLossColumns);
}

std::string interval_text(const Report& report, const Interval& interval, char unit) {
  std::string text;
  const auto add_row = [&](int socket, Direction direction, const Tally& tally,
                           const TcpState* tcp) {
    text += row_text(report, socket, direction, interval.start_seconds, tally, unit);
    if (report.parameters.udp) {
      text += report.sends(direction) ? printed("  %" PRId64, tally.packets) : loss_text(tally);
    } else if (report.sends(direction)) {
      text += retransmit_text(tally);
      if (tcp != nullptr) {
        text += printed("   %s  %.3f ms",
                        amount_text(static_cast<double>(tcp->congestion_window_bytes), 'A').c_str(),
                        tcp->rtt_us * 1e-3);
      }
    }
    text += interval.omitted ? "  (omitted)\n" : "\n";
  };
  for (const Direction direction : report.directions()) {
    for (std::size_t index = 0; index < report.streams.size(); ++index) {
      if (report.streams[index].direction != direction) continue;
      const StreamSample& sample = interval.streams[index];
      add_row(report.streams[index].socket, direction, sample.tally, &sample.tcp);
    }
    if (report.parameters.streams > 1) {
      add_row(kSumRow, direction, report.total(interval, direction), nullptr);
    }
  }
  return text;
}

std::string summary_text(const Report& report, char unit, bool verbose) {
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
  return text + printed("CPU use: local %.1f%%, remote %.1f%% (of one CPU)\n",
                        report.local_cpu.total_percent(), report.remote_cpu.total_percent());
}

}  // namespace ringrun::detail::tcpbench
