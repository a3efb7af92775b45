#include <array>

#include "tcpbench/protocol/datagram.hpp"
#include "tcpbench/session/report.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::tcpbench {
namespace {

IperfError refusal_of(const std::string& parameters) {
  try {
    decode_parameters(parameters);
  } catch (const TestRefused& refusal) {
    return refusal.reason();
  }
  return IperfError{};
}

void arrive(DatagramCounter& counter, std::uint64_t sequence, std::int64_t sent_us = 0,
            std::int64_t arrived_us = 0, bool wide = false) {
  std::array<std::byte, 100> datagram{};
  DatagramHeader{sent_us, sequence}.write(datagram.data(), wide);
  counter.count(datagram.data(), datagram.size(), arrived_us * 1000);
}

TEST_CASE("parameters survive the wire, and what is off is left out") {
  const Parameters asked{.udp = true,
                         .bidirectional = true,
                         .wide_sequence = true,
                         .seconds = 2.5,
                         .omit_seconds = 1,
                         .streams = 7,
                         .block_bytes = 1400,
                         .bits_per_second = 400'000'000'000,
                         .congestion = "cubic"};
  CHECK(decode_parameters(encode(asked)) == asked);
  CHECK_THAT(encode(asked), !Mentions("reverse") && !Mentions("false") && !Mentions("\"tcp\""));
  CHECK_FALSE(decode_parameters(R"({"tcp":true,"reverse":false,"new":[1]})").reverse);
}

TEST_CASE("parameters past a limit get iperf3's error number") {
  CHECK(refusal_of(R"({"parallel":128,"len":1048576,"time":86400})") == IperfError{});
  CHECK(refusal_of(R"({"parallel":129})") == IperfError::stream_count);
  CHECK(refusal_of(R"({"parallel":0})") == IperfError::stream_count);
  CHECK(refusal_of(R"({"len":1048577})") == IperfError::block_size);
  CHECK(refusal_of(R"({"len":-1})") == IperfError::block_size);
  CHECK(refusal_of(R"({"udp":true,"len":15})") == IperfError::udp_block_size);
  CHECK(refusal_of(R"({"udp":true,"len":65508})") == IperfError::udp_block_size);
  CHECK(refusal_of(R"({"time":1e300})") == IperfError::duration);
  CHECK(refusal_of(R"({"time":"10"})") == IperfError::parameters);
  CHECK(refusal_of(R"({"reverse":true,"bidirectional":true})") == IperfError::parameters);
  CHECK(refusal_of(R"({"sctp":true})") == IperfError::not_implemented);
  CHECK(refusal_of("[]") == IperfError::parameters);
  CHECK(refusal_of(R"({"a":)" + std::string(4000, '[') + std::string(4000, ']') + "}") ==
        IperfError::parameters);
}

TEST_CASE("results of iperf3 3.12 are read, with its spelling of -1") {
  const std::string text = R"({"cpu_util_total":3,"cpu_util_user":1,"cpu_util_system":2,
    "sender_has_retransmits":18446744073709551615,"streams":[
    {"id":1,"bytes":500,"retransmits":18446744073709551615,"jitter":0,"errors":0,"packets":0,
     "start_time":0,"end_time":2},
    {"id":3,"bytes":7,"retransmits":4,"jitter":0,"errors":0,"packets":0}]})";
  const Results results = decode_results(text, 2);
  CHECK_FALSE(results.from_ringrun);
  CHECK(results.streams[0].counters.retransmits == -1);
  CHECK(results.streams[0].counters.bits_per_second() == 2000);
  CHECK(results.streams[1].counters.retransmits == 4);
  CHECK(results.streams[1].counters.bits_per_second() == 0);
  CHECK_THROWS_WITH(decode_results(text, 3), Mentions("3 streams"));
}

TEST_CASE("a late datagram is reordered, not lost") {
  DatagramCounter counter(false);
  for (const int sequence : {1, 2, 5, 3, 6, 9}) arrive(counter, sequence);
  CHECK(counter.counters().packets == 9);
  CHECK(counter.counters().lost == 3);
  CHECK(counter.counters().out_of_order == 1);
  CHECK(counter.counters().bytes == 600);
}

TEST_CASE("sequence numbers go on past 32 bits") {
  const bool wide = GENERATE(false, true);
  DatagramCounter counter(wide);
  for (std::uint64_t step = 1; step <= 9; ++step) arrive(counter, step << 30, 0, 0, wide);
  CHECK(counter.counters().packets == std::int64_t{9} << 30);
  CHECK(counter.counters().out_of_order == 0);
}

TEST_CASE("jitter tends to the change in transit time, whatever the size of a batch") {
  const int batch = GENERATE(1, 46);
  DatagramCounter counter(false);
  for (int round = 0, sequence = 0; round < 200; ++round) {
    for (int index = 0; index < batch; ++index) {
      arrive(counter, ++sequence, round * 1000, 5'000'000 + round * 1000 + round % 2 * 300);
    }
  }
  CHECK(counter.counters().jitter_seconds == Approx(300e-6).epsilon(1e-3));
}

TEST_CASE("datagrams missing at the end are lost only if the peer waited for them") {
  const bool from_ringrun = GENERATE(false, true);
  TestReport report{.parameters = {.udp = true, .block_bytes = 100},
                    .streams = {{.sending = true}}};
  add_peer_results(report, {.streams = {{{.packets = 100}}}},
                   {.from_ringrun = from_ringrun, .streams = {{{.packets = 60, .lost = 5}}}});
  CHECK(report.total(Direction::to_server, End::receiver).value_or(Counters{}).lost ==
        (from_ringrun ? 45 : 5));
}

}  // namespace
}  // namespace ringrun::detail::tcpbench
