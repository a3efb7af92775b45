#include "runtime/control/relay/relay.hpp"
#include "base/text.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "runtime/control/diagnosis/rank_watchers.hpp"
#include "runtime/control/diagnosis/wait_graph.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/relay/digest_filter.hpp"
#include "runtime/control/wire/host_socket.hpp"
#include "tests/runtime/control/scenes.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

TEST_CASE("a table gives back each rank's row, from bytes or from a file") {
  std::mt19937 chance(1);
  for (const int size : {1, 2, 257, 1000, 70'000}) {
    std::vector<TableRow> rows;
    rows.reserve(size);
    for (int rank = 0; rank < size; ++rank) {
      rows.push_back({"same", std::to_string(rank), std::string(chance() % 3, '\0'),
                      std::to_string(rank % 300 + 100), std::to_string(rank % 66'000)});
    }
    const std::string bytes = encode_table(rows);
    const Table table =
        size % 2 == 0 ? Table(make_sealed_file("table", bytes), size) : Table(bytes, size);
    int wrong = 0;
    for (int rank = 0; rank < size; ++rank) wrong += int(table.row(rank) != rows[rank]);
    CHECK(wrong == 0);
    CHECK_THROWS_AS(table.row(size), Error);
    CHECK_THROWS_AS(Table(bytes, size + 1), Error);
    CHECK_THROWS_AS(Table(bytes.substr(0, bytes.size() - 1), size), Error);
  }
}

TEST_CASE("a text that a host's ranks share costs a byte for each") {
  std::vector<TableRow> rows(10'000);
  for (int rank = 0; rank < 10'000; ++rank) rows[rank] = {std::string(40, char(rank / 100)), "all"};
  CHECK(encode_table(rows).size() <= 10'000 + 100 * 40 + 32);
}

TEST_CASE("a host's ranks cost the coordinator one message for each step") {
  constexpr int kRanks = 50;
  EventLoop loop;
  std::map<std::string, int> up;
  std::size_t digests = 0;
  int answers = 0;
  bool is_congested = false;
  RelaySettings settings{.size = 100, .host = "h1", .is_congested = [&] { return is_congested; }};
  for (int place = 0; place < kRanks; ++place) settings.ranks.push_back(2 * place);
  settings.send_up = [&](const nlohmann::json& message, std::string_view) {
    ++up[message.at("type")];
    for (const auto& marks : message.value("marks", nlohmann::json::array()))
      digests += read_digest_batches(marks.at(1)).at(0).digests.size();
  };
  Relay relay(loop.io(), settings,
              {[&](int, const nlohmann::json& message, std::string_view) {
                 answers += int(message.at("type") == "beat");
               },
               [](const nlohmann::json&, std::string_view) {}});
  const auto all_send = [&](const char* text, std::string_view bytes = {}) {
    for (int place = 0; place < kRanks; ++place)
      relay.take_from_rank(place, nlohmann::json::parse(text), bytes);
  };

  const nlohmann::json join{{"type", "join"}, {"size", 100}, {"pid", 7}};
  CHECK_THAT(relay.refusal(1, join).value_or(""), Mentions("this host has ranks 0,2,"));
  for (int place = 0; place < kRanks; ++place) relay.admit(place, join, false);
  relay.take_from_coordinator({{"type", "welcome"}}, {});
  all_send(R"({"type": "gather", "columns": 1})", pack_texts({"row"}));
  all_send(R"({"type": "beat", "waited_seconds": 0, "marks": [[1, 3, [7, 8, 9], false, true]]})");
  relay.take_from_coordinator(write_survey(1, {}), {});
  all_send(R"({"type": "snapshot", "survey": 1, "waiting": null, "histories": []})");
  is_congested = true;
  all_send(R"({"type": "beat", "waited_seconds": 0, "marks": []})");
  all_send(R"({"type": "finalize", "marks": []})");
  CHECK(up == std::map<std::string, int>{
                  {"joins", 1}, {"rows", 1}, {"beats", 2}, {"snapshots", 1}, {"finalizes", 1}});
  CHECK(digests == 3);
  CHECK(answers == kRanks);
}

TEST_CASE("filtered digests show a conflict exactly if a rank differs") {
  std::mt19937 chance(2);
  for (int run = 0; run < 300; ++run) {
    constexpr int kRanks = 6, kCalls = 40;
    enum { none, other_call, one_call_less } fault{};
    fault = static_cast<decltype(fault)>(run % 3);
    const int culprit = static_cast<int>(chance() % kRanks);
    const std::uint64_t wrong_from = 1 + chance() % kCalls;
    std::array<DigestFilter, 2> hosts;
    DigestTable table;
    std::array<std::uint64_t, kRanks> sent{};
    bool has_conflict = false;
    for (int left = kRanks; left > 0;) {
      const int rank = static_cast<int>(chance() % kRanks);
      const std::uint64_t calls = kCalls - int(rank == culprit && fault == one_call_less);
      if (sent[rank] == calls) continue;
      DigestBatch batch{.context = 1, .is_first = sent[rank] == 0};
      batch.last_sequence = std::min<std::uint64_t>(calls, sent[rank] + 1 + chance() % 15);
      while (sent[rank] < batch.last_sequence) {
        const bool differs = ++sent[rank] >= wrong_from && rank == culprit && fault == other_call;
        batch.digests.push_back(2 * sent[rank] + int(differs));
      }
      batch.final = sent[rank] == calls;
      left -= int(batch.final);
      if (hosts[rank % 2].keep_news(batch)) has_conflict |= table.record(rank, batch).has_value();
    }
    CHECK(has_conflict == (fault != none));
  }
}

TEST_CASE("a watcher's wait ends when any or all of its ranks have acted") {
  std::mt19937 chance(3);
  for (int run = 0; run < 200; ++run) {
    const int size = 1 + static_cast<int>(chance() % 40);
    std::set<int> awaited{0};
    for (int rank = 0; rank < size; ++rank) {
      if (chance() % 4 != 0) awaited.insert(rank);
    }
    const std::vector<int> listed(awaited.begin(), awaited.end());
    CHECK(RankSet(listed).text() == format_ranks(listed));
    CHECK(RankSet::of_runs({{0, size}}).without(listed).size() == size - listed.size());
    RankWatchers watchers(size);
    std::array<std::size_t, 2> notices{};
    const std::array needs{watchers.watch(0, listed, false), watchers.watch(1, listed, true)};
    std::vector<int> order(size);
    for (int rank = 0; rank < size; ++rank) order[rank] = rank;
    std::shuffle(order.begin(), order.end(), chance);
    for (const int rank : order) {
      watchers.act(rank, [&](int watcher) { ++notices[watcher]; });
      awaited.erase(rank);
      REQUIRE((notices[0] >= needs[0]) == awaited.empty());
      REQUIRE((notices[1] >= needs[1]) == (awaited.size() < listed.size()));
    }
  }
}

// With a set of ranks for each waiter, this would need 40 GB.
TEST_CASE("30,000 ranks that each await any other are diagnosed") {
  constexpr int kSize = 30'000;
  Scene scene(kSize, 0);
  for (int rank = 0; rank < kSize; ++rank) {
    scene.snapshot(rank).waiting = {
        31, "recv", kWorldContext, false, RankSet::of_runs({{0, kSize}}), true};
  }
  CHECK(find_stall(scene, 30).value_or(Stall{}).kind == Stall::Kind::cycle);
  scene.snapshot(12'345).waiting.reset();
  CHECK(find_stall(scene, 30).value_or(Stall{}).culprits == std::vector{12'345});
}

TEST_CASE("a daemon takes only ranks that have its password") {
  EventLoop loop;
  const RankTicket ticket = RankTicket::draw(JobKey::random(), "127.0.0.1");
  CHECK_THROWS_WITH(connect_to_daemon(loop.io(), ticket, 0), Mentions("reach the job's daemon"));
  std::vector<std::unique_ptr<Channel>> taken;
  const HostSocket socket(loop.io(), ticket, [&](std::unique_ptr<Channel> channel) {
    taken.push_back(std::move(channel));
  });
  RankTicket wrong = ticket;
  wrong.password.back() ^= std::byte{1};
  const auto stranger = connect_to_daemon(loop.io(), wrong, 1);
  const auto rank = connect_to_daemon(loop.io(), ticket, 2);
  std::map<Channel*, std::string> heard;
  for (Channel* channel : {stranger.get(), rank.get()}) {
    const auto hear = [&, channel](std::string_view text) {
      heard[channel] = text;
      if (heard.size() == 2) loop.stop();
    };
    channel->start([hear](const nlohmann::json&, std::string_view bytes) { hear(bytes); },
                   [hear](const ChannelEnd&) { hear("closed"); });
  }
  loop.run();
  CHECK(heard[stranger.get()] == "closed");
  CHECK(heard[rank.get()] == text_of(ticket.countersign));
  REQUIRE(taken.size() == 1);
  CHECK(taken[0]->dialler().index == 2);
}

}  // namespace
}  // namespace ringrun::detail::control
