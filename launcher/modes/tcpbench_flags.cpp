#include "launcher/modes/tcpbench_flags.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

namespace ringrun::detail {
namespace {

using Role = TcpbenchFlags::Role;

// "100M" or "1.5g". Rates go by 1000, as in iperf3.
std::uint64_t parse_bit_rate(std::string_view text, std::string_view what) {
  const std::string_view word = trim(text);
  double rate = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), rate);
  std::string_view suffix = word.substr(end - word.data());
  const auto power = suffix.empty() ? std::string_view::npos
                                    : std::string_view("KMGT").find(std::toupper(suffix[0] & 0xff));
  if (power != std::string_view::npos) {
    rate *= std::pow(1000.0, static_cast<double>(power + 1));
    suffix.remove_prefix(1);
  }
  const bool known_suffix = suffix.empty() || suffix == "bit" || suffix == "bit/s";
  if (error != std::errc{} || !known_suffix || !(rate == 0 || (rate >= 1 && rate <= 1e15))) {
    throw Error(Fault::invalid_argument, std::string(what) + " cannot be " + quote(text),
                "give bits per second, such as 100M or 2.5G, or 0 for no limit");
  }
  return static_cast<std::uint64_t>(std::llround(rate));
}

void add_role_flags(CommandLine& command, TcpbenchFlags& flags) {
  tcpbench::ClientOptions& client = flags.client;
  command.group("One end, as in iperf3 (without -s or -c, ringrun starts both ends)");
  command.option("-s,--server", "", "Serve any number of clients",
                 [&flags](auto, auto) { flags.role = Role::server; });
  command.option("-c,--client", "HOST", "Run a test against this server",
                 [&flags](std::string_view host, auto) {
                   flags.role = Role::client;
                   flags.client.host = host;
                 });
  command.integer("-p,--port", "The server's port; default 5201", client.port, 0, UINT16_MAX);
  command.text("-B,--bind-address", "HOST", "Use this address of this host", client.bind_host);
  command.flag("-1,--one-off", "Serve one test and end", flags.one_test);
  command.option("-4,--version4", "", "IPv4 only",
                 [&client](auto, auto) { client.family = AF_INET; });
  command.option("-6,--version6", "", "IPv6 only",
                 [&client](auto, auto) { client.family = AF_INET6; });
}

void add_measuring_flags(CommandLine& command, tcpbench::Parameters& asked) {
  command.group("Measuring");
  command.seconds("-t,--time", "How long to send; with -c by default 10, and 0 is no limit",
                  asked.seconds);
  command.bytes("-n,--bytes", "How much to send, in place of -t", asked.total_bytes);
  command.bytes("-k,--blockcount", "How many writes or datagrams, in place of -t",
                asked.total_blocks);
  command.seconds("-O,--omit", "Warm up for this long first", asked.omit_seconds);
  command.integer("-P,--parallel", "Streams in each direction", asked.streams, 1,
                  tcpbench::kMostStreams);
  command.flag("-R,--reverse", "The server sends", asked.reverse);
  command.flag("--bidir", "Both ends send at once", asked.bidirectional);
  command.flag("-u,--udp", "UDP in place of TCP", asked.udp);
  command.option("-b,--bitrate", "RATE[/BURST]",
                 "Bits per second of each stream; 0 is no limit, and -c -u has 1M by default",
                 [&asked](std::string_view value, std::string_view what) {
                   const auto slash = value.ends_with("/s") ? value.npos : value.rfind('/');
                   asked.bits_per_second = parse_bit_rate(value.substr(0, slash), what);
                   if (slash == value.npos) return;
                   asked.burst_blocks =
                       parse_integer(value.substr(slash + 1), "the burst", 1, 1000);
                 });
  command.bytes("-l,--length", "The size of a write or datagram", asked.block_bytes);
  command.bytes("-w,--window", "The size of the socket buffers", asked.window_bytes);
  command.flag("-N,--no-delay", "Turn off Nagle's algorithm", asked.no_delay);
  command.bytes("-M,--set-mss", "TCP's largest segment", asked.segment_bytes);
  command.text("-C,--congestion", "NAME", "TCP's congestion algorithm", asked.congestion);
  command.flag("-Z,--zerocopy", "Send with sendfile, which copies nothing", asked.zero_copy);
  command.option(
      "-S,--tos", "N", "The IP type of service, such as 104 or 0x68",
      [&asked](std::string_view value, std::string_view what) {
        const char* end = value.data() + value.size();
        if (value.starts_with("0x") && value.size() > 2 && value.size() <= 4 &&
            std::from_chars(value.data() + 2, end, asked.type_of_service, 16).ptr == end) {
          return;
        }
        asked.type_of_service = parse_integer(value, what, 0, UINT8_MAX);
      });
  command.option("--fq-rate", "RATE", "Let the kernel pace each stream",
                 [&asked](auto value, auto what) {
                   asked.kernel_bits_per_second = parse_bit_rate(value, what);
                 });
  command.flag("--no-offload", "UDP without GSO and GRO", asked.no_offload);
  command.flag("--dont-fragment", "Forbid the fragmenting of datagrams", asked.dont_fragment);
  command.flag("--udp-counters-64bit", "Number datagrams with 64 bits", asked.wide_sequence);
  command.flag("--repeating-payload", "Send digits in place of random bytes",
               asked.repeating_payload);
}

void add_output_flags(CommandLine& command, TcpbenchFlags& flags) {
  command.byte_list("--sizes", "The sizes of a sweep, such as 1K,64K or 1:1M (the default)",
                    flags.sizes);
  command.group("Output");
  command.seconds("-i,--interval", "Time between reports; default 1, and 0 is none",
                  flags.interval_seconds);
  command.option("-f,--format", "UNIT", "k, m, g or t for bits per second; K, M, G or T for bytes",
                 [&flags](std::string_view value, std::string_view what) {
                   if (value.size() != 1 || value.find_first_of("kmgtaKMGTA") != 0) {
                     throw Error(Fault::invalid_argument,
                                 std::string(what) + " cannot be " + quote(value),
                                 "give one of k, m, g, t, K, M, G, T");
                   }
                   flags.unit = value[0];
                 });
  command.text("--plot", "FILE.svg", "Draw a sweep", flags.plot_file);
  command.option("--forceflush", "", "For iperf3's scripts; output is always flushed",
                 [](auto, auto) {});
}

void refuse_misplaced(const CommandLine& command, Role role) {
  const auto refuse = [&command](std::initializer_list<const char*> names, const char* why) {
    for (const std::string name : names) {
      if (command.given(name)) throw Error(Fault::invalid_argument, name + why);
    }
  };
  if (command.given("-s")) refuse({"-c"}, " and -s exclude each other; give one of them");
  if (command.given("-4")) refuse({"-6"}, " and -4 exclude each other; give one of them");
  if (command.given("-t")) refuse({"-n", "-k"}, " and -t both say when to end; give one of them");
  if (command.given("-n")) refuse({"-k"}, " and -n both say when to end; give one of them");
  if (command.given("-l")) refuse({"--sizes"}, " and -l both give sizes; give one of them");
  if (role != Role::server) refuse({"-1"}, " is for a server; add -s");
  if (role == Role::both_ends) {
    refuse({"-B"}, " is for -s and -c; in a hostfile, name the hosts by the addresses to use");
    return;
  }
  refuse({"--sizes", "--plot", "--hostfile", "--hosts", "--np", "--dry-run", "--port-range"},
         " is for a sweep, in which ringrun starts both ends; leave out -s and -c");
  refuse({"--bind"}, " places ranks; give -B to choose an address");
  if (role == Role::client) return;
  refuse({"-t", "-n", "-k", "-O", "-P", "-R", "--bidir", "-u", "-b", "-l", "-w", "-N", "-M", "-C",
          "-Z", "-S", "--fq-rate", "--no-offload", "--dont-fragment"},
         " is the client's to choose; give it with -c");
}

void choose_sizes(const CommandLine& command, TcpbenchFlags& flags) {
  const tcpbench::Parameters& asked = flags.client.parameters;
  if (command.given("-t") && asked.seconds < 0.1) {
    throw Error(Fault::invalid_argument, "a sweep needs -t 0.1 or more for each size");
  }
  if (asked.block_bytes != 0) flags.sizes = {asked.block_bytes};
  if (flags.sizes.empty()) flags.sizes = parse_byte_list(asked.udp ? "16:32K" : "1:1M", "--sizes");
  const std::uint64_t least = asked.udp ? tcpbench::kLeastUdpBlockBytes : 1;
  const std::uint64_t most =
      asked.udp ? tcpbench::kMostUdpBlockBytes : tcpbench::kMostTcpBlockBytes;
  for (const std::uint64_t bytes : flags.sizes) {
    if (bytes >= least && bytes <= most) continue;
    throw Error(Fault::invalid_argument, "--sizes cannot include " + format_bytes(bytes),
                "give " + std::to_string(least) + " to " + std::to_string(most) + " bytes");
  }
}

void check_values(const CommandLine& command, TcpbenchFlags& flags) {
  constexpr std::uint64_t kDefaultUdpBitsPerSecond = 1 << 20;
  tcpbench::Parameters& asked = flags.client.parameters;
  for (const auto& [name, value] : {std::pair{"-n", asked.total_bytes},
                                    {"-k", asked.total_blocks},
                                    {"-l", asked.block_bytes}}) {
    if (!command.given(name) || value != 0) continue;
    throw Error(Fault::invalid_argument, std::string(name) + " cannot be 0", "give 1 or more");
  }
  if (asked.total_bytes != 0 || asked.total_blocks != 0) asked.seconds = 0;
  tcpbench::check_limits(asked);
  if (flags.interval_seconds != 0 &&
      (flags.interval_seconds < 0.01 || flags.interval_seconds > 60)) {
    throw Error(Fault::invalid_argument, "the interval (-i) is out of range",
                "give 0.01 to 60 seconds, or 0 for none");
  }
  if (flags.role == Role::both_ends) choose_sizes(command, flags);
  if (flags.role != Role::client) return;
  if (asked.udp && !command.given("-b")) asked.bits_per_second = kDefaultUdpBitsPerSecond;
  if (asked.omit_seconds != std::floor(asked.omit_seconds)) {
    throw Error(Fault::invalid_argument, "iperf3's protocol omits whole seconds only",
                "give -O a whole number");
  }
  if (flags.client.port == 0) {
    throw Error(Fault::invalid_argument, "-p cannot be 0 for a client", "give the server's port");
  }
}

}  // namespace

TcpbenchFlags parse_tcpbench_flags(CommandLine& command) {
  TcpbenchFlags flags;
  command.json_flag("-J,--json");
  add_role_flags(command, flags);
  add_measuring_flags(command, flags.client.parameters);
  add_output_flags(command, flags);
  add_launch_options(command, flags.launch);
  command.footer(
      "Examples:\n"
      "  ringrun tcpbench --hostfile hosts.json     sweep sizes between the first two hosts\n"
      "  ringrun tcpbench -s                        serve ringrun's and iperf3's clients\n"
      "  ringrun tcpbench -c node2 -P 4 -t 5        four streams for five seconds");
  command.parse();
  refuse_misplaced(command, flags.role);
  const TransportKind transport = flags.launch.runtime.transport;
  if (command.given("--transport") && transport != TransportKind::tcp &&
      transport != TransportKind::automatic) {
    throw Error(Fault::invalid_argument,
                "tcpbench measures TCP and UDP, so --transport cannot be " +
                    std::string(name_of(transport)),
                "use `ringrun rdmabench` or `ringrun bench`");
  }
  check_values(command, flags);
  return flags;
}

}  // namespace ringrun::detail
