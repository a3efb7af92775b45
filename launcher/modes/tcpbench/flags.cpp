#include "launcher/modes/tcpbench/flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/names.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "tcpbench/protocol/values.hpp"

namespace ringrun::detail {
namespace {

using Role = TcpbenchFlags::Role;

void add_amount_flag(CommandLine& command, const std::string& names, const std::string& help,
                     std::uint64_t& target) {
  command.option(names, "BYTES", help, [&target](auto value, auto what) {
    target = tcpbench::parse_amount(value, what);
  });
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
  command.text("--bind", "HOST", "The same; in a sweep, none|core|numa binds the two ends",
               client.bind_host);
  command.text("--bind-dev", "INTERFACE", "Use only this interface", client.device);
  command.integer("--cport", "The client's port for its first stream; the others follow it",
                  client.first_data_port, 1, UINT16_MAX);
  command.option("--connect-timeout", "MS", "How long a client tries to connect; default 3500",
                 [&client](auto value, auto what) {
                   client.connect_seconds =
                       1e-3 * static_cast<double>(parse_integer(value, what, 1, INT32_MAX));
                 });
  command.option("-4,--version4", "", "IPv4 only",
                 [&client](auto, auto) { client.family = AF_INET; });
  command.option("-6,--version6", "", "IPv6 only",
                 [&client](auto, auto) { client.family = AF_INET6; });
}

void add_process_flags(CommandLine& command, TcpbenchFlags& flags) {
  command.flag("-1,--one-off", "Serve one test and end", flags.one_test);
  command.flag("-D,--daemon", "Serve in the background", flags.daemon);
  command.text("-I,--pidfile", "FILE", "Keep the process id here", flags.pid_file);
  command.option("-A,--affinity", "CPU[,CPU]",
                 "Run on this CPU, and the server's end on the second",
                 [&flags](std::string_view value, std::string_view what) {
                   const auto cpu = [what](std::string_view text) {
                     return static_cast<int>(parse_integer(text, what, 0, tcpbench::kHighestCpu));
                   };
                   const std::size_t comma = value.find_first_of(",/");
                   flags.cpu = cpu(value.substr(0, comma));
                   std::optional<int>& server_cpu = flags.client.parameters.server_cpu;
                   server_cpu.reset();
                   if (comma != value.npos) server_cpu = cpu(value.substr(comma + 1));
                 });
  command.version_flag("-v,--version");
}

void add_measuring_flags(CommandLine& command, tcpbench::Parameters& asked) {
  command.group("Measuring");
  command.seconds("-t,--time", "How long to send; with -c by default 10, and 0 is no limit",
                  asked.seconds);
  add_amount_flag(command, "-n,--bytes", "How much to send, in place of -t", asked.total_bytes);
  add_amount_flag(command, "-k,--blockcount", "How many writes or datagrams, in place of -t",
                  asked.total_blocks);
  command.seconds("-O,--omit", "Warm up for this long first", asked.omit_seconds);
  command.integer("-P,--parallel", "Streams in each direction", asked.streams, 1,
                  tcpbench::kMostStreams);
  command.flag("-R,--reverse", "The server sends", asked.reverse);
  command.flag("--bidir", "Both ends send at once", asked.bidirectional);
  command.flag("-u,--udp", "UDP in place of TCP", asked.udp);
  command.option("-b,--bandwidth,--bitrate", "RATE[/BURST]",
                 "Bits per second of each stream; 0 is no limit, and -c -u has 1M by default",
                 [&asked](std::string_view value, std::string_view what) {
                   const bool ends_in_unit = value.ends_with("/s") || value.ends_with("/sec");
                   const auto slash = ends_in_unit ? value.npos : value.rfind('/');
                   asked.bits_per_second = tcpbench::parse_bit_rate(value.substr(0, slash), what);
                   if (slash == value.npos) return;
                   asked.burst_blocks =
                       parse_integer(value.substr(slash + 1), "the burst", 1, 1000);
                 });
  add_amount_flag(command, "-l,--length", "The size of a write or datagram", asked.block_bytes);
  add_amount_flag(command, "-w,--window", "The size of the socket buffers", asked.window_bytes);
  command.flag("-N,--no-delay", "Turn off Nagle's algorithm", asked.no_delay);
  add_amount_flag(command, "-M,--set-mss", "TCP's largest segment", asked.segment_bytes);
  command.text("-C,--congestion", "NAME", "TCP's congestion algorithm", asked.congestion);
  command.flag("-Z,--zerocopy", "Send with sendfile, which copies nothing", asked.zero_copy);
  command.option("-S,--tos", "N", "The IP type of service, such as 104 or 0x68",
                 [&asked](auto value, auto what) {
                   asked.type_of_service = tcpbench::parse_type_of_service(value, what);
                 });
  command.option("--dscp", "N|NAME", "The same as a code point, such as 46, ef or af41",
                 [&asked](auto value, auto what) {
                   asked.type_of_service = tcpbench::parse_dscp(value, what);
                 });
  command.option("--fq-rate", "RATE", "Let the kernel pace each stream",
                 [&asked](auto value, auto what) {
                   asked.kernel_bits_per_second = tcpbench::parse_bit_rate(value, what);
                 });
  command.flag("--no-offload", "UDP without GSO and GRO", asked.no_offload);
  command.flag("--dont-fragment", "Forbid the fragmenting of datagrams", asked.dont_fragment);
  command.flag("--udp-counters-64bit", "Number datagrams with 64 bits", asked.wide_sequence);
  command.flag("--repeating-payload", "Send digits in place of random bytes",
               asked.repeating_payload);
}

// Its value is optional and only follows "=", so it is declared as a switch unless one is given.
void add_timestamps_flag(CommandLine& command, std::string& format) {
  const bool has_format = std::ranges::any_of(
      command.arguments(), [](const auto& word) { return word.starts_with("--timestamps="); });
  command.option(
      "--timestamps", has_format ? "FORMAT" : "",
      "Start each line with the time; =FORMAT is as for strftime",
      [&format, has_format](std::string_view value, auto) { format = has_format ? value : "%c "; });
}

void add_output_flags(CommandLine& command, TcpbenchFlags& flags) {
  command.byte_list("--sizes", "The sizes of a sweep, such as 1K,64K or 1:1M (the default)",
                    flags.sizes);
  command.group("Output");
  command.seconds("-i,--interval", "Time between reports; default 1, and 0 is none",
                  flags.print.interval_seconds);
  command.option("-f,--format", "UNIT", "k, m, g or t for bits per second; K, M, G or T for bytes",
                 [&flags](std::string_view value, std::string_view what) {
                   if (value.size() != 1 || value.find_first_of("kmgtaKMGTA") != 0) {
                     throw Error(Fault::invalid_argument,
                                 fmt::format("{} cannot be {}", what, quote(value)),
                                 "give one of k, m, g, t, K, M, G, T");
                   }
                   flags.print.unit = value[0];
                 });
  tcpbench::Parameters& asked = flags.client.parameters;
  command.flag("-V", "More detail; so does --verbose", flags.print.verbose);
  command.text("-T,--title", "TEXT", "Start each line with this", asked.title);
  add_timestamps_flag(command, flags.print.timestamp_format);
  command.text("--logfile", "FILE", "Add the output to this file", flags.log_file);
  command.flag("--json-stream", "A line of JSON for each event", flags.print.json_events);
  command.flag("--json-stream-full-output", "After those lines, the whole document",
               flags.print.json_document);
  command.text("--extra-data", "TEXT", "Put this in both ends' JSON", asked.extra_data);
  command.flag("--get-server-output", "Show the server's report too", asked.get_server_output);
  command.text("--plot", "FILE.svg", "Draw a sweep", flags.plot_file);
  command.option("--forceflush", "", "For iperf3's scripts; output is always flushed",
                 [](auto, auto) {});
}

void refuse_misplaced(const CommandLine& command, Role role) {
  const auto refuse = [&command](std::string_view names, const char* why) {
    for (const std::string_view each : split(names, ' ')) {
      const std::string name(each);
      if (command.given(name)) throw Error(Fault::invalid_argument, name + why);
    }
  };
  if (command.given("-s")) refuse("-c", " and -s exclude each other; give one of them");
  if (command.given("-4")) refuse("-6", " and -4 exclude each other; give one of them");
  if (command.given("-t")) refuse("-n -k", " and -t both say when to end; give one of them");
  if (command.given("-n")) refuse("-k", " and -n both say when to end; give one of them");
  if (command.given("-l")) refuse("--sizes", " and -l both give sizes; give one of them");
  if (command.given("-S")) refuse("--dscp", " and -S set the same field; give one of them");
  if (command.given("-B")) refuse("--bind", " and -B are the same; give one of them");
  if (!command.given("--json-stream")) refuse("--json-stream-full-output", " needs --json-stream");
  if (role != Role::server) refuse("-1 -D", " is for a server; add -s");
  if (role == Role::both_ends) {
    refuse("-B", " is for -s and -c; in a hostfile, name the hosts by the addresses to use");
    refuse(
        "--bind-dev --cport --connect-timeout -I -A -V -T --timestamps --logfile --json-stream "
        "--extra-data --get-server-output",
        " is for -s and -c, not for a sweep");
    return;
  }
  refuse("--sizes --plot --hostfile --hosts --np --dry-run --port-range",
         " is for a sweep, in which ringrun starts both ends; leave out -s and -c");
  if (role == Role::client) return;
  refuse(
      "-t -n -k -O -P -R --bidir -u -b -l -w -N -M -C -Z -S --fq-rate --no-offload --dont-fragment "
      "--dscp --cport --connect-timeout -T --extra-data --get-server-output",
      " is the client's to choose; give it with -c");
}

// --bind is iperf3's with -s or -c, and the launcher's in a sweep.
void apply_bind_flag(const CommandLine& command, TcpbenchFlags& flags) {
  tcpbench::ClientOptions& end = flags.client;
  if (flags.role != Role::both_ends) {
    for (std::string* host : {&end.host, &end.bind_host}) {
      const std::string device = tcpbench::take_device(*host);
      if (device.empty()) continue;
      if (!end.device.empty() && end.device != device) {
        throw Error(
            Fault::invalid_argument,
            fmt::format("two interfaces are named, {} and {}", quote(end.device), quote(device)),
            "give one of them");
      }
      end.device = device;
    }
  } else if (command.given("--bind")) {
    const std::string word = lower_case(std::exchange(end.bind_host, ""));
    if (word != "none" && word != "core" && word != "numa") {
      throw Error(Fault::invalid_argument, "in a sweep, --bind cannot be " + quote(word),
                  "give none|core|numa");
    }
    flags.launch.binding.unit = word == "core"   ? Binding::core
                                : word == "numa" ? Binding::numa
                                                 : Binding::none;
  }
}

void check_client_values(const tcpbench::ClientOptions& client) {
  // The rest of the parameters' 8 KiB is for the numbers.
  constexpr std::size_t kMostEncodedBytes = 7 * kKiB;
  const tcpbench::Parameters& asked = client.parameters;
  if (asked.omit_seconds != std::floor(asked.omit_seconds)) {
    throw Error(Fault::invalid_argument, "iperf3's protocol omits whole seconds only",
                "give -O a whole number");
  }
  if (client.port == 0) {
    throw Error(Fault::invalid_argument, "-p cannot be 0 for a client", "give the server's port");
  }
  if (const std::size_t highest = UINT16_MAX + 1 - asked.socket_count();
      client.first_data_port > highest) {
    throw Error(Fault::invalid_argument, "--cport leaves too few ports for the streams",
                fmt::format("give at most {}", highest));
  }
  if (encode(tcpbench::Parameters{.title = asked.title, .extra_data = asked.extra_data}).size() >
      kMostEncodedBytes) {
    throw Error(Fault::invalid_argument,
                "-T and --extra-data are above their limit of " + format_bytes(kMostEncodedBytes),
                "shorten them");
  }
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
                fmt::format("give {} to {} bytes", least, most));
  }
}

void check_values(const CommandLine& command, TcpbenchFlags& flags) {
  constexpr std::uint64_t kDefaultUdpBitsPerSecond = 1 << 20;
  tcpbench::Parameters& asked = flags.client.parameters;
  for (const auto& [name, value] : {std::pair{"-n", asked.total_bytes},
                                    {"-k", asked.total_blocks},
                                    {"-l", asked.block_bytes}}) {
    if (!command.given(name) || value != 0) continue;
    throw Error(Fault::invalid_argument, fmt::format("{} cannot be 0", name), "give 1 or more");
  }
  if (asked.total_bytes != 0 || asked.total_blocks != 0) asked.seconds = 0;
  tcpbench::check_limits(asked);
  if (flags.print.interval_seconds != 0 &&
      (flags.print.interval_seconds < 0.01 || flags.print.interval_seconds > 60)) {
    throw Error(Fault::invalid_argument, "the interval (-i) is out of range",
                "give 0.01 to 60 seconds, or 0 for none");
  }
  if (flags.role == Role::both_ends) choose_sizes(command, flags);
  if (flags.role == Role::server && asked.server_cpu) {
    throw Error(Fault::invalid_argument, "a second CPU (-A) is the client's to choose",
                "give a server one CPU");
  }
  if (flags.role != Role::client) return;
  if (asked.udp && !command.given("-b")) asked.bits_per_second = kDefaultUdpBitsPerSecond;
  check_client_values(flags.client);
}

}  // namespace

std::optional<TcpbenchFlags> parse_tcpbench_flags(CommandLine& command) {
  TcpbenchFlags flags;
  command.json_flag("-J,--json");
  add_role_flags(command, flags);
  add_process_flags(command, flags);
  add_measuring_flags(command, flags.client.parameters);
  add_output_flags(command, flags);
  add_launch_options(command, flags.launch);
  command.footer(
      "Examples:\n"
      "  ringrun tcpbench --hostfile hosts.json     sweep sizes between the first two hosts\n"
      "  ringrun tcpbench -s                        serve ringrun's and iperf3's clients\n"
      "  ringrun tcpbench -c node2 -P 4 -t 5        four streams for five seconds");
  if (!command.parse()) return std::nullopt;
  refuse_misplaced(command, flags.role);
  const TransportKind transport = flags.launch.runtime.transport;
  if (command.given("--transport") && transport != TransportKind::tcp &&
      transport != TransportKind::automatic) {
    throw Error(Fault::invalid_argument,
                fmt::format("tcpbench measures TCP and UDP, so --transport cannot be {}",
                            name_of(transport)),
                "use `ringrun rdmabench` or `ringrun bench`");
  }
  apply_bind_flag(command, flags);
  check_values(command, flags);
  if (!flags.print.json_events) flags.print.json_document = command.json();
  if (command.given("--verbose")) flags.print.verbose = true;
  return flags;
}

}  // namespace ringrun::detail
