// Feeds a relay and its coordinator what ranks might send. The input is tried as a preamble, a
// ticket, a table and a run of framed messages, and as lines of JSON, which are easier to mutate
// into valid messages.
#include <nlohmann/json.hpp>

#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/coordinator/router.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/relay/relay.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/framing.hpp"
#include "runtime/control/wire/preamble.hpp"

namespace ringrun::detail::control {
namespace {

constexpr int kRanks = 3;

void ignore_text(const std::string&) {}
void ignore_verdict(const Verdict&) {}

template <typename Step>
void allow_refusal(Step step) {
  try {
    step();
  } catch (const Error&) {
    return;
  } catch (const nlohmann::json::exception&) {
    return;
  }
}

// The ranks speak in turn. After each round some time passes, and the status is asked for.
void coordinate(std::string_view input) {
  EventLoop loop;
  std::optional<Relay> relay;
  Router router({.hosts = {"h1", "h1", "h2"},
                 .stall_timeout_seconds = 1,
                 .on_verdict = ignore_verdict,
                 .on_warning = ignore_text,
                 .on_notice = ignore_text},
                {{0, 0, 0}, [&](int, const nlohmann::json& message, std::string_view bytes) {
                   relay->take_from_coordinator(message, bytes);
                 }});
  relay.emplace(
      loop.io(),
      RelaySettings{kRanks, {0, 1, 2}, "h1", std::bind_front(&Router::receive, &router, 0)},
      RelayOutputs{[](int, const nlohmann::json&, std::string_view) {},
                   [](const nlohmann::json&, std::string_view) {}});
  for (int rank = 0; rank < kRanks; ++rank) relay->admit(rank, {{"pid", 9}}, true);
  Diagnoser& diagnoser = router.diagnoser();
  double now = 0;
  const auto pass_time = [&] {
    relay->flush();
    diagnoser.set_time(now += 0.9);
    diagnoser.review();
    diagnoser.request_status(ignore_text);
  };
  pass_time();

  nlohmann::json message;
  std::string_view bytes;
  for (int turn = 0; decode_message(input, message, bytes); ++turn) {
    const int rank = turn % kRanks;
    allow_refusal([&] {
      if (message.contains("size") && !relay->refusal(rank, message)) {
        relay->admit(rank, message, true);
      } else if (message.contains("exit_status") && message.contains("text")) {
        read_verdict(message, kRanks);
      } else if (message.contains("rank") || message.contains("ranks") ||
                 message.contains("waits")) {
        router.receive(0, message, bytes);  // as from a daemon
      } else {
        relay->take_from_rank(rank, message, bytes);
      }
    });
    if (rank == kRanks - 1) pass_time();
  }
  for (int rounds = 0; rounds < 4; ++rounds) pass_time();
}

void fuzz(std::string_view input) {
  allow_refusal([&] { Preamble::decode(input); });
  allow_refusal([&] { Ticket::from_text(input); });
  allow_refusal([&] { RankTicket::from_text(input); });
  allow_refusal([&] {
    const Table table(std::string(input), kRanks);
    for (int rank = 0; rank < kRanks; ++rank) table.row(rank);
  });
  allow_refusal([&] { unpack_texts(input, kRanks); });
  allow_refusal([&] { read_recovery_request({Service::recovery, {std::string(input)}}, kRanks); });
  allow_refusal([&] { read_decision(input, kRanks); });
  allow_refusal([&] { read_news(input, kRanks); });
  allow_refusal([&] { coordinate(input); });

  std::string framed;
  for (const std::string_view line : split(input, '\n')) {
    append_number(framed, static_cast<std::uint32_t>(line.size()));
    append_number(framed, std::uint32_t{0});
    framed += line;
  }
  allow_refusal([&] { coordinate(framed); });
}

}  // namespace
}  // namespace ringrun::detail::control

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ringrun::detail::control::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
