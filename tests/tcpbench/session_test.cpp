// Both ends in one process, on loopback, so that the sanitizers see their threads.
#include <future>

#include "tcpbench/session/client.hpp"
#include "tcpbench/session/server.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::tcpbench {
namespace {

class LoopbackServer {
 public:
  explicit LoopbackServer(const std::string& password = "")
      : server_({.bind_host = "127.0.0.1", .first_port = 0, .password = password}, observer_),
        thread_([this] { server_.run(stop_); }) {}
  ~LoopbackServer() {
    stop_.raise();
    thread_.join();
  }

  ClientOptions client(const Parameters& asked) const {
    return {.host = "127.0.0.1", .port = server_.port(), .parameters = asked};
  }

 private:
  Observer observer_;
  PollFlag stop_;
  Server server_;
  std::thread thread_;
};

std::int64_t bytes_at(const TestReport& report, Direction direction, End end) {
  return report.total(direction, end).value_or(Counters{}).bytes;
}

TEST_CASE("clients of every kind run at once, and each moves exactly its own bytes") {
  const LoopbackServer server;
  const PollFlag stop;
  std::vector<std::future<TestReport>> tests;
  for (std::uint64_t kind = 0; kind < 8; ++kind) {
    const bool udp = kind >= 6;
    const Parameters asked{.udp = udp,
                           .reverse = !udp && kind % 3 == 1,
                           .bidirectional = !udp && kind % 3 == 2,
                           .zero_copy = kind >= 3,
                           .seconds = 0,
                           .total_bytes = udp ? kind * 5000 : 3'000'001 + kind,
                           .streams = 3,
                           .block_bytes = udp ? 1000U : 0};
    tests.push_back(std::async(std::launch::async,
                               [&, asked] { return run_client(server.client(asked), {}, stop); }));
  }
  for (auto& test : tests) {
    const TestReport report = test.get();
    REQUIRE(report.error.empty());
    const auto wanted = static_cast<std::int64_t>(report.parameters.total_bytes);
    for (const Direction direction : report.directions()) {
      CHECK(bytes_at(report, direction, End::sender) == wanted);
      CHECK(bytes_at(report, direction, End::receiver) == wanted);
    }
  }
}

TEST_CASE("round trips are timed one by one") {
  const LoopbackServer server;
  const TestReport report = run_client(
      server.client({.echo = true, .seconds = 0, .total_blocks = 25, .block_bytes = 300'000}), {},
      PollFlag());
  CHECK(report.error.empty());
  CHECK(report.round_trip_seconds.size() == 25);
}

TEST_CASE("an interrupted test keeps what it has measured") {
  const LoopbackServer server;
  PollFlag stop;
  const Observer observer{.interval_seconds = 0.01,
                          .interval = [&stop](const TestReport&, const IntervalReport& interval) {
                            if (interval.streams[0].counters.bytes > 0) stop.raise();
                            return true;
                          }};
  const TestReport report = run_client(server.client({.seconds = 60}), observer, stop);
  CHECK(report.interrupted);
  CHECK(bytes_at(report, Direction::to_server, End::sender) > 0);
  CHECK_FALSE(report.total(Direction::to_server, End::receiver));
}

TEST_CASE("a server with a password serves only those who know it") {
  const LoopbackServer server("sesame");
  ClientOptions options = server.client({.seconds = 0, .total_bytes = 10});
  CHECK_FALSE(run_client(options, {}, PollFlag()).error.empty());
  options.password = "sesame";
  CHECK(run_client(options, {}, PollFlag()).error.empty());
}

}  // namespace
}  // namespace ringrun::detail::tcpbench
