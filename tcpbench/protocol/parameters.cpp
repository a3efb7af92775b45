#include <fmt/format.h>
#include <sys/random.h>

#include <algorithm>
#include <array>

#include "tcpbench/protocol/json.hpp"
#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr std::uint64_t kMostCount = std::uint64_t{1} << 53;

struct SwitchKey {
  const char* key;
  bool Parameters::*member;
  bool is_number;  // iperf3 checks types, and writes some switches as 1
};
constexpr std::array<SwitchKey, 11> kSwitchKeys{{
    {"udp", &Parameters::udp, false},
    {"reverse", &Parameters::reverse, false},
    {"bidirectional", &Parameters::bidirectional, false},
    {"nodelay", &Parameters::no_delay, false},
    {"zerocopy", &Parameters::zero_copy, true},
    {"udp_counters_64bit", &Parameters::wide_sequence, true},
    {"repeating_payload", &Parameters::repeating_payload, true},
    {"dont_fragment", &Parameters::dont_fragment, true},
    {"get_server_output", &Parameters::get_server_output, true},
    {"ringrun_no_offload", &Parameters::no_offload, false},
    {"ringrun_echo", &Parameters::echo, false},
}};

struct CountKey {
  const char* key;
  std::uint64_t Parameters::*member;
  std::uint64_t most;
  IperfError reason;
  const char* what;
};
constexpr std::array<CountKey, 10> kCountKeys{{
    {"num", &Parameters::total_bytes, kMostCount, IperfError::parameters, "byte count (-n)"},
    {"blockcount", &Parameters::total_blocks, kMostCount / kMostTcpBlockBytes,
     IperfError::parameters, "block count (-k)"},
    {"parallel", &Parameters::streams, kMostStreams, IperfError::stream_count, "stream count (-P)"},
    {"len", &Parameters::block_bytes, kMostTcpBlockBytes, IperfError::block_size,
     "block size (-l)"},
    {"bandwidth", &Parameters::bits_per_second, kMostCount, IperfError::parameters,
     "bit rate (-b)"},
    {"fqrate", &Parameters::kernel_bits_per_second, kMostCount, IperfError::parameters,
     "bit rate (--fq-rate)"},
    {"burst", &Parameters::burst_blocks, 1000, IperfError::burst, "burst (-b RATE/N)"},
    {"window", &Parameters::window_bytes, 512 * kMiB, IperfError::buffer_size,
     "socket buffer (-w)"},
    {"MSS", &Parameters::segment_bytes, 32767, IperfError::segment_size, "segment size (-M)"},
    {"TOS", &Parameters::type_of_service, 255, IperfError::type_of_service, "type of service (-S)"},
}};

constexpr std::array<std::pair<const char*, std::string Parameters::*>, 3> kTextKeys{{
    {"congestion", &Parameters::congestion},
    {"title", &Parameters::title},
    {"extra_data", &Parameters::extra_data},
}};

void check_range(double value, std::uint64_t least, std::uint64_t most, IperfError reason,
                 const std::string& what) {
  if (value >= static_cast<double>(least) && value <= static_cast<double>(most)) return;
  throw TestRefused(reason, fmt::format("the {} is out of range", what),
                    fmt::format("give {} to {}", least, most));
}

double number_parameter(const Json& message, const char* key, double absent) {
  const auto found = message.find(key);
  if (found == message.end()) return absent;
  if (found->is_number()) return found->get<double>();
  throw TestRefused(IperfError::parameters,
                    fmt::format("the parameter {} is not a number", quote(key)));
}

}  // namespace

void check_limits(const Parameters& asked) {
  constexpr std::size_t kMostAlgorithmLetters = 15;
  check_range(asked.seconds, 0, 86400, IperfError::duration, "duration in seconds (-t)");
  check_range(asked.omit_seconds, 0, 600, IperfError::omit, "omitted time in seconds (-O)");
  check_range(asked.streams, 1, kMostStreams, IperfError::stream_count, "stream count (-P)");
  if (asked.udp && asked.block_bytes != 0) {
    check_range(asked.block_bytes, kLeastUdpBlockBytes, kMostUdpBlockBytes,
                IperfError::udp_block_size, "datagram size (-l)");
  }
  if (asked.segment_bytes != 0) {
    check_range(asked.segment_bytes, 88, 32767, IperfError::segment_size, "segment size (-M)");
  }
  for (const CountKey& count : kCountKeys) {
    check_range(asked.*count.member, 0, count.most, count.reason, count.what);
  }
  if (asked.reverse && asked.bidirectional) {
    throw TestRefused(IperfError::parameters, "-R and --bidir exclude each other",
                      "give one of them");
  }
  if (asked.echo && (asked.udp || asked.reverse || asked.bidirectional)) {
    throw TestRefused(IperfError::parameters,
                      "round trips are timed only over TCP, from the client");
  }
  if (asked.congestion.size() > kMostAlgorithmLetters) {
    throw TestRefused(IperfError::congestion,
                      quote(asked.congestion) + " is no congestion algorithm",
                      "give -C a name such as cubic or bbr");
  }
}

std::string encode(const Parameters& asked) {
  Json message{{"num", 0},
               {"blockcount", 0},
               {"omit", seconds_value(asked.omit_seconds)},
               {"time", seconds_value(asked.seconds)}};
  if (asked.from_ringrun) message["client_version"] = "ringrun " RINGRUN_VERSION_TEXT;
  if (!asked.udp) message["tcp"] = true;
  // iperf3 takes any key that is present as on, so what is off is left out.
  for (const SwitchKey& option : kSwitchKeys) {
    if (asked.*option.member) message[option.key] = option.is_number ? Json(1) : Json(true);
  }
  for (const CountKey& count : kCountKeys) {
    if (asked.*count.member != 0) message[count.key] = asked.*count.member;
  }
  for (const auto& [key, member] : kTextKeys) {
    if (!(asked.*member).empty()) message[key] = asked.*member;
  }
  if (asked.server_cpu) message["server_affinity"] = *asked.server_cpu;
  return to_text(message);
}

Parameters decode_parameters(std::string_view text) {
  constexpr std::uint64_t kDefaultUdpBlockBytes = 1460;
  const Json message = parse_object(text);
  if (!message.is_object())
    throw TestRefused(IperfError::parameters, "the parameters are no JSON object");
  for (const char* key : {"sctp", "mptcp", "authtoken"}) {
    if (!message.contains(key)) continue;
    throw TestRefused(IperfError::not_implemented, "this server does not support " + quote(key));
  }
  Parameters asked;
  for (const SwitchKey& option : kSwitchKeys) {
    const auto found = message.find(option.key);
    asked.*option.member = found != message.end() && *found != false && *found != 0;
  }
  for (const CountKey& count : kCountKeys) {
    const double value = number_parameter(message, count.key, asked.*count.member);
    check_range(value, 0, count.most, count.reason, count.what);
    asked.*count.member = static_cast<std::uint64_t>(value);
  }
  asked.seconds = number_parameter(message, "time", asked.seconds);
  asked.omit_seconds = number_parameter(message, "omit", 0);
  for (const auto& [key, member] : kTextKeys) asked.*member = text_at(message, key);
  asked.from_ringrun = text_at(message, "client_version").starts_with("ringrun");
  if (const double cpu = number_parameter(message, "server_affinity", -1); cpu != -1) {
    check_range(cpu, 0, kHighestCpu, IperfError::affinity, "server's CPU (-A)");
    asked.server_cpu = static_cast<int>(cpu);
  }
  if (asked.block_bytes == 0) {
    asked.block_bytes = asked.udp ? kDefaultUdpBlockBytes : kDefaultTcpBlockBytes;
  }
  check_limits(asked);
  return asked;
}

std::string describe(IperfError reason) {
  switch (reason) {
    case IperfError::duration:
    case IperfError::server_duration: return "the test is too long (-t)";
    case IperfError::stream_count: return "too many streams (-P)";
    case IperfError::block_size:
    case IperfError::udp_block_size: return "it cannot use that block size (-l)";
    case IperfError::buffer_size:
    case IperfError::buffer_limit: return "it cannot make socket buffers of that size (-w)";
    case IperfError::segment_size: return "it cannot use that segment size (-M)";
    case IperfError::omit: return "the omitted time is too long (-O)";
    case IperfError::not_implemented: return "it does not support one of the options";
    case IperfError::burst: return "it cannot use that burst (-b RATE/N)";
    case IperfError::type_of_service: return "it cannot use that type of service (-S)";
    case IperfError::total_rate: return "the bit rate is above its limit (-b)";
    case IperfError::parameters: return "it could not read the parameters";
    case IperfError::results: return "it could not read the results";
    case IperfError::busy: return "it is busy";
    case IperfError::affinity: return "it cannot run on that CPU (-A)";
    case IperfError::congestion: return "it lacks that congestion algorithm (-C)";
    case IperfError::authorisation: return "it wants a login, which ringrun does not support";
    case IperfError::stream_connect: return "a data stream did not reach it";
  }
  return fmt::format("iperf3 error {}", static_cast<int>(reason));
}

std::string random_letters(std::size_t count) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz234567";
  std::string text(count, '\0');
  if (::getentropy(text.data(), count) != 0) throw_system_error("get random bytes");
  for (char& letter : text) letter = kLetters[static_cast<unsigned char>(letter) % kLetters.size()];
  return text;
}

std::string make_cookie(const std::string& prefix) {
  return prefix + random_letters(kCookieBytes - 1 - prefix.size());
}

bool may_be_cookie(std::string_view bytes) {
  const std::string_view letters = bytes.substr(0, kCookieBytes - 1);
  return std::ranges::all_of(letters, [](char c) { return c > ' ' && c <= '~'; }) &&
         (bytes.size() < kCookieBytes || bytes[kCookieBytes - 1] == '\0');
}

}  // namespace ringrun::detail::tcpbench
