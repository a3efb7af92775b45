// The coordinator's side of going on, in orders of events that a real job seldom gives.
#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/control/recovery/ballots.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

struct Polling {
  void vote(int rank, std::uint64_t flags, int acknowledged_losses = 0) {
    ballots.cast(rank, {7, 1, {0, 1, 2, 3}, flags, acknowledged_losses, {std::uint64_t(10 + rank)}},
                 [this, rank](const Answer& answer) { told[rank] = answer.text; });
  }

  Ballots ballots;
  std::map<int, std::string> told;
};

// Three ranks on a host each, which have all ended their start-up.
struct SurvivingJob {
  SurvivingJob() {
    for (int rank = 0; rank < 3; ++rank) {
      diagnoser.started(rank, 100 + rank);
      diagnoser.joined(rank, 100 + rank, "");
    }
    diagnoser.all_started();
  }

  void pass(double seconds, const std::vector<int>& heard) {
    for (const double end = now + seconds; now < end;) {
      diagnoser.set_time(now += 0.1);
      for (const int rank : heard) diagnoser.heartbeat(rank, 0);
      diagnoser.review();
    }
  }
  void break_link() {
    diagnoser.reported({.rank = 0, .fault = Fault::peer_failed, .culprit = 2, .text = "reset"});
  }

  double now = 0;
  std::vector<int> lost;
  int finalizations = 0;
  std::uint64_t survey = 0;
  Diagnoser diagnoser{{.hosts = {"h1", "h2", "h3"},
                       .on_verdict = [](const Verdict&) {},
                       .on_warning = [](const std::string&) {},
                       .on_notice = [](const std::string&) {}},
                      {.survey = [this](std::uint64_t number, const Probe&) { survey = number; },
                       .verdict = [](const Verdict&) {},
                       .lost = [this](const std::vector<int>& ranks, bool) { lost = ranks; },
                       .finalized = [this] { ++finalizations; }}};
};

}  // namespace

TEST_CASE("A ballot outlives voters that are lost before, during and after their vote") {
  Polling polling;
  polling.ballots.note_loss({5, 3});
  polling.vote(0, 0b0111, 1);
  polling.ballots.note_loss({0});
  polling.vote(1, 0b1110, 2);
  CHECK(polling.told.empty());
  polling.ballots.note_loss({2});

  REQUIRE(polling.told.size() == 1);
  const Decision decision = read_decision(polling.told.at(1), 6);
  CHECK(decision.flags == 0b0110);
  CHECK(decision.lost_members == std::vector{3, 0, 2});
  CHECK(decision.acknowledged_losses == 1);
  CHECK(decision.proposal == std::vector<std::uint64_t>{10});
}

TEST_CASE("A ballot refuses a second vote and a stranger's") {
  Polling polling;
  polling.vote(0, 1);
  CHECK_THROWS_AS(polling.vote(0, 1), Error);
  CHECK_THROWS_AS(polling.vote(4, 1), Error);
}

TEST_CASE("A broken link waits for a silent peer to be lost") {
  SurvivingJob job;
  job.break_link();
  job.pass(8, {0, 1});
  job.diagnoser.host_lost("h3", "has not answered");
  job.pass(8, {0, 1});
  CHECK(job.lost == std::vector{2});
  CHECK(!job.diagnoser.verdict());
}

TEST_CASE("A broken link to a peer that lives ends a job that would go on") {
  SurvivingJob job;
  job.break_link();
  job.pass(8, {0, 1, 2});
  CHECK(job.lost.empty());
  CHECK(job.diagnoser.verdict());
}

TEST_CASE("Broken links blame a host only if it alone is an end of all") {
  SurvivingJob job;
  const auto break_link = [&job](int reporter, int peer) {
    job.diagnoser.reported(
        {.rank = reporter, .fault = Fault::peer_failed, .culprit = peer, .text = "reset"});
  };
  int culprit = kNoRank;
  std::vector<std::string> hosts;
  break_link(0, 2);
  SECTION("one link") { hosts = {"h1", "h3"}; }
  SECTION("one link, as both ends see it") {
    break_link(2, 0);
    hosts = {"h1", "h3"};
  }
  SECTION("the first reporter's own") {
    break_link(1, 0);
    culprit = 0;
    hosts = {"h1"};
  }
  job.pass(1.5, {0, 1, 2});
  for (int rank = 0; rank < 3; ++rank) job.diagnoser.answered(rank, job.survey, {}, {});
  job.pass(1, {0, 1, 2});
  REQUIRE(job.diagnoser.verdict());
  CHECK(job.diagnoser.verdict()->culprit == culprit);
  CHECK(job.diagnoser.verdict()->blamed_hosts == hosts);
}

TEST_CASE("Ranks that wait in finalize are let go when the last other is lost") {
  SurvivingJob job;
  CHECK(!job.diagnoser.finalizing(0));
  CHECK(!job.diagnoser.finalizing(1));
  job.diagnoser.ended(1, 9);
  job.pass(2, {0, 2});
  CHECK(job.finalizations == 0);
  job.diagnoser.ended(2, 9);
  job.pass(2, {0});
  CHECK(job.finalizations == 1);
  CHECK(!job.diagnoser.verdict());
}

}  // namespace ringrun::detail::control
