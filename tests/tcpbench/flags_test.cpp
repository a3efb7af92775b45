#include "tcpbench/output/printer.hpp"
#include "tcpbench/output/text.hpp"
#include "tcpbench/protocol/values.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::tcpbench {
namespace {

TEST_CASE("a rate may name its unit, unless that could be bytes") {
  for (const char* text : {"10M", "10m", "1e7", "10Mbps", "10mbps", "10Mb", "10Mb/s", "10 Mbit/s",
                           "10MBit", "10Mbits/sec", "0.01Gbps", "10000kbit", "10000000bps"}) {
    CHECK(parse_bit_rate(text, "-b") == 10'000'000);
  }
  for (const char* text : {"10MB", "10MBps", "10MB/s", "10Mbytes", "10X", "0.1", "-1", "inf", ""}) {
    CHECK_THROWS_WITH(parse_bit_rate(text, "-b"), Mentions("bits per second"));
  }
}

TEST_CASE("an amount may have a fraction") {
  CHECK(parse_amount("0.1M", "-n") == 104857);
  for (const char* text : {"2048", "2k", "2KB", "2 KiB", "2KBytes"}) {
    CHECK(parse_amount(text, "-n") == 2048);
  }
  for (const char* text : {"0.5", "2Kbit", "1e30", "K"}) CHECK_THROWS(parse_amount(text, "-n"));
}

TEST_CASE("code points have the values of their RFCs") {
  for (const char* text : {"46", "0x2e", "056", "ef", "EF"}) CHECK(parse_dscp(text, "") == 0xb8);
  CHECK(parse_dscp("af11", "") == 0x28);
  CHECK(parse_dscp("AF43", "") == 0x98);
  CHECK(parse_dscp("cs7", "") == 0xe0);
  CHECK(parse_dscp("lowdelay", "") == 0x10);
  CHECK(parse_dscp("0", "") == 0);
  for (const char* text : {"64", "af14", "cs8", "08", "0x", ""}) CHECK_THROWS(parse_dscp(text, ""));
  for (const char* text : {"52", "064", "0x34"}) CHECK(parse_type_of_service(text, "") == 52);
  CHECK_THROWS(parse_type_of_service("256", ""));
}

TEST_CASE("a link-local address keeps its zone") {
  std::string host = "fe80::1%eth0";
  CHECK(take_device(host).empty());
  CHECK(host == "fe80::1%eth0");
  host = "fd00::1%eth0";
  CHECK(take_device(host) == "eth0");
  CHECK(host == "fd00::1");
}

TEST_CASE("a server's words cannot drive the client's terminal") {
  CHECK(server_output_text({.server_output = {.text = "a\x1b[2J\r\xc2\x9b\n\xc3\xa9"}}) ==
        "\nServer output:\na?[2J?" + std::string(2, '?') + "\n\xc3\xa9\n");
}

TEST_CASE("a server's output of a long test is cut to fit, and says so") {
  TestReport report{.is_client = false, .parameters = {.streams = kMostStreams}};
  report.streams.resize(kMostStreams);
  report.intervals.resize(300, {.streams = std::vector<StreamSample>(kMostStreams)});
  Printer printer({}, nullptr, nullptr);
  const std::string text = printer.observer().output_for_client(report).text;
  CHECK_THAT(text, Mentions("at most 256 intervals"));
  CHECK(split(text, '\n').size() / (kMostStreams + 1) == 256 + 1);  // and the opening's lines
}

}  // namespace
}  // namespace ringrun::detail::tcpbench
