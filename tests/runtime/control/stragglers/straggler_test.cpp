#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>

#include "runtime/control/stragglers/straggler_watch.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::int64_t kPeriodUs = 500'000;

// Plays a program whose ranks meet after each step, and cuts their time into periods.
class Lockstep {
 public:
  explicit Lockstep(int size) : watch_(size), sheets_(size) {
    for (int rank = 0; rank < size; ++rank) job_.ranks.push_back({.host = rank < 2 ? "h1" : "h2"});
  }

  void run(double seconds, const std::function<double(int step, int rank)>& work_ms) {
    for (int step = 0; now_us_ < 1e6 * seconds; ++step) {
      std::vector<std::int64_t> arrivals_us(sheets_.size());
      for (int rank = 0; rank < job_.size(); ++rank)
        arrivals_us[rank] = now_us_ + static_cast<std::int64_t>(1e3 * work_ms(step, rank));
      pass_step(arrivals_us);
    }
  }
  Accounts accounts() const { return watch_.accounts(job_, 0); }

  std::function<void(int rank, Timesheet& sheet)> amend = [](int, Timesheet&) {};
  std::vector<std::string> warnings;

 private:
  void pass_step(const std::vector<std::int64_t>& arrivals_us) {
    const std::int64_t end_us = std::ranges::max(arrivals_us);
    while (now_us_ < end_us) {
      const std::int64_t next_us = std::min(end_us, (now_us_ / kPeriodUs + 1) * kPeriodUs);
      for (int rank = 0; rank < job_.size(); ++rank) {
        Timesheet& sheet = sheets_[rank];
        sheet.elapsed_us += next_us - now_us_;
        sheet.waited_us += next_us - std::clamp(arrivals_us[rank], now_us_, next_us);
        if (next_us == end_us && arrivals_us[rank] < end_us) ++sheet.waits;
        if (next_us % kPeriodUs == 0) hand_in(rank, std::exchange(sheet, {}));
      }
      now_us_ = next_us;
    }
  }
  void hand_in(int rank, Timesheet sheet) {
    sheet.periods = 1;
    if (sheet.waited_us > kPeriodUs / 100) sheet.awaited = {kWorldParty};
    amend(rank, sheet);
    if (const auto slow = watch_.take(rank, sheet)) warnings.push_back(slow->describe(job_));
  }

  JobView job_;
  StragglerWatch watch_;
  std::vector<Timesheet> sheets_;
  std::int64_t now_us_ = 0;
};

TEST_CASE("a slow rank is named once, whatever the length of a step") {
  const double step_ms = GENERATE(7.0, 130.0, 900.0, 4000.0, 30'000.0);
  std::mt19937 chance(1);
  std::uniform_real_distribution jitter(0.99, 1.01);
  Lockstep job(4);
  const double seconds = std::max(10.0, 40 * step_ms / 1e3);
  job.run(seconds, [&](int, int rank) { return step_ms * jitter(chance) * (rank == 2 ? 1.1 : 1); });
  REQUIRE(job.warnings.size() == 1);
  CHECK_THAT(job.warnings[0], Mentions("rank 2 (h2) is slow: the others waited "));
  const Accounts accounts = job.accounts();
  CHECK(accounts.stragglers == std::vector{2});
  CHECK(accounts.ranks[2].waited_seconds == 0);
  CHECK(accounts.ranks[0].waited_seconds == Approx(seconds / 11).epsilon(0.1));
  CHECK(accounts.ranks[2].kept_waiting_seconds == Approx(seconds / 11).epsilon(0.15));
  CHECK(accounts.ranks[0].kept_waiting_seconds < seconds / 100);
}

TEST_CASE("slow ranks share a warning, and a later one gets its own") {
  Lockstep job(5);
  job.run(10, [](int, int rank) { return rank < 2 ? 125 : 100; });
  job.run(20, [](int, int rank) { return rank == 0 || rank == 4 ? 125 : 100; });
  CHECK(job.warnings ==
        std::vector<std::string>{
            "host h1 (ranks 0-1) is slow: the others waited 1 s for it in the last 6 s",
            "rank 4 (h2) is slow: the others waited 1 s for it in the last 6 s"});
}

TEST_CASE("a rank that has missed a few rounds is still named with the others") {
  Lockstep job(5);
  job.run(10, [](int step, int rank) {
    const bool has_paused = step / 4 == 3 || step / 4 == 7;
    return rank == 1 || (rank == 3 && !has_paused) ? 125 : 100;
  });
  REQUIRE(job.warnings.size() == 1);
  CHECK_THAT(job.warnings[0], Mentions("ranks 1,3 (h1, h2) are slow"));
}

TEST_CASE("chance names nobody") {
  const int size = GENERATE(2, 4, 16);
  const double step_ms = GENERATE(100.0, 450.0, 2000.0);
  std::mt19937 chance(size);
  Lockstep job(size);
  int slow = 0;
  job.run(600, [&](int, int rank) {
    if (rank == 0) slow = static_cast<int>(chance() % size);
    return step_ms * (rank == slow ? 2 : 1);
  });
  CHECK(job.warnings.empty());
}

TEST_CASE("one long delay is on the rank's account, and names nobody") {
  Lockstep job(4);
  job.run(300, [](int step, int rank) { return rank == 0 && step % 1000 == 0 ? 60'000 : 100; });
  CHECK(job.warnings.empty());
  CHECK(job.accounts().ranks[0].kept_waiting_seconds == Approx(120).epsilon(0.01));
}

TEST_CASE("a rank is not named for what may be no work of its own") {
  using Amend = std::function<void(Timesheet&)>;
  const std::vector<Amend> excuses{[](Timesheet& sheet) { sheet.preempted_us = kPeriodUs / 2; },
                                   [](Timesheet& sheet) { sheet.polls = true; },
                                   [](Timesheet& sheet) { sheet.periods_in_call = 1; }};
  for (const Amend& excuse : excuses) {
    Lockstep job(4);
    job.amend = [&](int rank, Timesheet& sheet) { rank == 1 ? excuse(sheet) : void(); };
    job.run(30, [](int, int rank) { return rank == 1 ? 100 : 50; });
    CHECK(job.warnings.empty());
  }
}

TEST_CASE("a rank that is gone does not end the watch") {
  Lockstep job(5);
  job.amend = [](int rank, Timesheet& sheet) { sheet = rank == 0 ? Timesheet{} : sheet; };
  job.run(30, [](int, int rank) { return rank == 3 ? 110 : 100; });
  CHECK(job.accounts().stragglers == std::vector{3});
}

Timesheet waiting(double share, std::vector<Party> awaited, std::vector<Party> called = {}) {
  return {.elapsed_us = kPeriodUs,
          .waited_us = static_cast<std::int64_t>(share * kPeriodUs),
          .waits = 1,
          .awaited = std::move(awaited),
          .called = std::move(called)};
}

std::vector<int> lagging(const std::vector<Timesheet>& sheets) {
  std::vector<int> ranks;
  for (const Lag& lag : find_lags(sheets)) ranks.push_back(lag.rank);
  return ranks;
}

TEST_CASE("only ranks that wait for each other are compared") {
  const Party one = party_of_context(7);
  const Party other = party_of_context(8);
  // The first two never wait, and the rest wait alike for their network.
  CHECK(lagging({waiting(0, {}, {one}), waiting(0, {}, {one}), waiting(0.5, {other}, {other}),
                 waiting(0.5, {other}, {other}), waiting(0.5, {other}, {other})})
            .empty());
  CHECK(lagging({waiting(0, {}, {one}), waiting(0, {}, {one}), waiting(0.9, {other}, {other}),
                 waiting(0, {}, {other})}) == std::vector{3});
  CHECK(lagging({waiting(0.1, {1}), waiting(0.1, {2}), waiting(0, {}), waiting(0, {})}) ==
        std::vector{2});
}

TEST_CASE("workers do not lag behind an idle master") {
  CHECK(lagging({waiting(0.99, {1}), waiting(0, {}), waiting(0, {})}).empty());
  CHECK(lagging({waiting(0.99, {1, 2}), waiting(0, {}), waiting(0, {})}).empty());
  CHECK(lagging({waiting(0.99, {kWorldParty}), waiting(0, {}), waiting(0, {})}).empty());
  CHECK(lagging({waiting(0.99, {2}), waiting(0.2, {0}), waiting(0, {}), waiting(0.2, {0})}) ==
        std::vector{2});
}

TEST_CASE("timesheets take a bounded number of bytes, however large the job") {
  const Timesheet usual{32'000'000, 3'000'000, 30'000,        1000,         1,
                        0,          false,     {kWorldParty}, {kWorldParty}};
  const auto bytes =
      static_cast<double>(nlohmann::json{99'999, write_timesheet(usual)}.dump().size());
  for (const int size : {512, 513, 4096, 32'768, 100'000})
    CHECK(2 * bytes * size / beats_per_timesheet(size) <= std::max(52e3, 1.6 * size));
  CHECK_THROWS(read_timesheet(write_timesheet(waiting(0.5, {4})), 4));
  CHECK_THROWS(read_timesheet(write_timesheet(waiting(0.5, {}, {0})), 4));
}

}  // namespace
}  // namespace ringrun::detail::control
