// Feeds a peer's bytes to every reader of them, and what is accepted to every writer.
#include <cstdlib>

#include "launcher/modes/doctor/baseline.hpp"
#include "tcpbench/output/iperf_json.hpp"
#include "tcpbench/output/text.hpp"
#include "tcpbench/protocol/control.hpp"
#include "tcpbench/protocol/datagram.hpp"

using namespace ringrun::detail;
using namespace ringrun::detail::tcpbench;

namespace {

void read_parameters(std::string_view text) {
  const Parameters asked = decode_parameters(text);
  if (decode_parameters(encode(asked)) != asked) std::abort();
}

void read_results(std::string_view text) {
  const Results peer = decode_results(text, 1);
  for (const bool udp : {false, true}) {
    TestReport report{.parameters = {.udp = udp, .omit_seconds = 1, .block_bytes = 1400},
                      .streams = {{.sending = true, .sent = Counters{}}}};
    add_peer_results(report, {.streams = {{{.seconds = 1, .packets = 9}, 0, 0}}}, peer);
    report.server_output = peer.server_output;
    summary_text(report, 'a', /*verbose=*/true);
    server_output_text(report);
    closing_events(report);
    // A number that is not finite would be written as null.
    if (iperf_document(report, 0).find("second\": null") != std::string::npos) std::abort();
  }
}

void read_connection(std::string_view bytes) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0) std::abort();
  const PollFlag stop;
  Control control(Descriptor(ends[0]), "the peer", stop);
  ::send(Descriptor(ends[1]).get(), bytes.data(), bytes.size(), 0);
  control.expect(TestState::exchange_parameters, 1);
  read_parameters(control.receive_message(kMostParameterBytes, 1));
}

void read_datagrams(std::string_view bytes) {
  constexpr std::size_t kDatagramBytes = 16;
  for (const bool wide : {false, true}) {
    DatagramCounter counter(wide);
    for (std::size_t at = 0; at < bytes.size(); at += kDatagramBytes) {
      counter.count(reinterpret_cast<const std::byte*>(&bytes[at]),
                    std::min(kDatagramBytes, bytes.size() - at), static_cast<std::int64_t>(at));
    }
    if (counter.counters().lost > counter.counters().packets) std::abort();
  }
}

void read_baseline(std::string_view text) { doctor::parse_baseline(text, "file"); }

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  may_be_cookie(bytes.substr(0, kCookieBytes));
  for (const auto reader :
       {read_parameters, read_results, read_connection, read_datagrams, read_baseline}) {
    try {
      reader(bytes);
    } catch (const Error&) {
      // The one way to refuse.
    }
  }
  return 0;
}
