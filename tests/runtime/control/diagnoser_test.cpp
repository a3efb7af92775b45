#include "runtime/control/diagnosis/diagnoser.hpp"

#include <sys/wait.h>

#include <csignal>

#include "tests/runtime/control/scenes.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

// A diagnoser on a simulated clock. Ranks that have a snapshot in `scene` beat and answer surveys.
struct Court {
  Scene scene{4};
  std::vector<std::string> warnings, notices;
  int verdicts = 0;
  int dismissals = 0;
  std::uint64_t open_survey = 0;
  int ticks = 0;
  Diagnoser diagnoser;

  explicit Court(std::optional<double> stall_timeout = {}, int joiners = 4)
      : diagnoser({.hosts = {"h1", "h1", "h2", "h2"},
                   .stall_timeout_seconds = stall_timeout,
                   .survey = [this](std::uint64_t survey, std::uint64_t) { open_survey = survey; },
                   .tell_ranks = [this](const Verdict&) { ++dismissals; },
                   .on_verdict = [this](const Verdict&) { ++verdicts; },
                   .on_warning = [this](const std::string& text) { warnings.push_back(text); },
                   .on_notice = [this](const std::string& text) { notices.push_back(text); }}) {
    for (int rank = 0; rank < 4; ++rank) {
      diagnoser.started(rank, scene.ranks[rank].pid);
      rank < joiners ? void(diagnoser.joined(rank, scene.ranks[rank].pid, "")) : silence(rank);
    }
  }

  void silence(int rank) { scene.ranks[rank].snapshot.reset(); }

  void others_wait_for(int late) {
    for (int rank = 0; rank < 4; ++rank) {
      if (rank != late) scene.wait_in(rank, sum_call(), {late}, 0);
    }
  }

  void pass(double seconds) {
    constexpr double kTick = 0.05;
    for (long left = std::lround(seconds / kTick); left > 0; --left) {
      diagnoser.set_time(++ticks * kTick);
      const std::uint64_t survey = std::exchange(open_survey, 0);
      for (int rank = 0; rank < 4; ++rank) {
        if (!scene.ranks[rank].snapshot) continue;
        std::optional<Waiting>& waiting = scene.snapshot(rank).waiting;
        if (waiting) waiting->seconds += kTick;
        if (ticks % 10 == 0) diagnoser.heartbeat(rank, waiting ? waiting->seconds : 0);
        if (survey != 0) diagnoser.answered(rank, survey, scene.snapshot(rank), scene.members);
      }
      diagnoser.review();
    }
  }

  Verdict verdict() const {
    CHECK(verdicts == 1);
    return diagnoser.verdict().value_or(Verdict{});
  }
};

TEST_CASE("a death is blamed, and not the broken link that was reported first") {
  Court court;
  court.others_wait_for(2);
  court.silence(2);
  court.diagnoser.complained({1, Fault::peer_failed, 3, "reset"});
  court.pass(0.1);
  court.diagnoser.left(2);
  court.pass(0.1);
  court.diagnoser.ended(2, SIGSEGV);
  court.diagnoser.ended(1, W_EXITCODE(1, 0));
  court.pass(0.1);
  CHECK(court.verdict().text == "rank 2 (h2, pid 4711) was killed by SIGSEGV during all_reduce #7");
  CHECK(court.verdict().exit_status == 139);
}

TEST_CASE("to exit without finalizing is a fault, with any status") {
  Court court;
  court.silence(3);
  SECTION("seen by its daemon") {
    court.diagnoser.ended(3, 0);
    court.pass(0.15);
    CHECK(court.verdict().text ==
          "rank 3 (h2, pid 4712) exited with status 0 without finalizing, after all_reduce #6");
  }
  SECTION("whose status is slow to come") {
    court.diagnoser.left(3);
    court.pass(2);
    court.diagnoser.ended(3, 0);
    court.pass(0.05);
    CHECK_THAT(court.verdict().text, Mentions("exited with status 0"));
  }
  SECTION("if it lives on, or its wrapper does") {
    const bool wrapped = GENERATE(false, true);
    if (wrapped) court.diagnoser.started(3, 99);
    court.diagnoser.left(3, !wrapped);
    court.pass(0.7);
    CHECK_THAT(court.verdict().text, Mentions("rank 3 (h2, pid 4712) left the job without"));
  }
  CHECK(court.verdict().exit_status == 1);
}

TEST_CASE("plain programs are judged by how they end") {
  Court court({}, 0);
  SECTION("well") {
    for (int rank = 0; rank < 4; ++rank) court.diagnoser.ended(rank, 0);
    court.pass(1);
    CHECK(court.verdicts == 0);
  }
  SECTION("a kill goes before the exits that it caused, with no wait after the last") {
    for (const int rank : {0, 1, 3}) court.diagnoser.ended(rank, W_EXITCODE(1, 0));
    court.diagnoser.review();
    court.diagnoser.ended(2, SIGKILL);
    court.diagnoser.review();
    CHECK(court.verdict().text == "rank 2 (h2, pid 4711) was killed by SIGKILL");
  }
  SECTION("not at all once the user has ended the job") {
    court.diagnoser.stand_down();
    court.diagnoser.ended(0, SIGINT);
    court.pass(3);
    CHECK(court.verdicts == 0);
    CHECK(court.dismissals == 1);
  }
}

TEST_CASE("a rank that exits without joining is a fault once another joins") {
  const int early = GENERATE(0, 1);
  Court court({}, early);
  court.diagnoser.ended(3, 0);
  court.pass(1);
  CHECK(court.verdicts == early);
  if (early == 0) court.diagnoser.joined(0, 1, "");
  court.pass(0.5);
  CHECK_THAT(
      court.verdict().text,
      Mentions("rank 3 (h2, pid 4712) exited with status 0 without joining the job; rank 0"));
}

TEST_CASE("ranks that have finalized may exit, or join again") {
  Court court;
  for (int round = 0; round < 2; ++round) {
    for (int rank = 0; rank < 4; ++rank) CHECK(court.diagnoser.finalizing(rank) == (rank == 3));
    for (int rank = 0; rank < 4; ++rank) court.diagnoser.left(rank);
    for (int rank = 0; rank < 4 && round == 0; ++rank) {
      CHECK(court.diagnoser.joined(rank, 1, "") == (rank == 3));
    }
  }
  for (int rank = 0; rank < 4; ++rank) court.diagnoser.ended(rank, 0);
  court.pass(1);
  CHECK(court.verdicts == 0);
}

TEST_CASE("a mismatch waits for the other ranks to show who is the minority") {
  Court court;
  court.scene.begin(0, sum_call());
  court.scene.begin(1, {});
  court.diagnoser.complained({0, Fault::mismatch, 1, "wrong signature"});
  const bool starved = GENERATE(false, true);
  if (starved) court.silence(3);
  court.pass(starved ? 3.5 : 1.5);
  CHECK(court.verdicts == 0);
  court.scene.begin(2, {});
  court.pass(0.45);
  CHECK(court.verdict().culprit == 0);
}

TEST_CASE("a mismatch that the histories do not show still ends the job") {
  Court court;
  court.diagnoser.marked(0, {kWorldContext, 5, {1}});
  court.diagnoser.marked(3, {kWorldContext, 5, {2}});
  court.pass(2.2);
  CHECK(court.verdict().text ==
        "ranks 0,3 (h2, h1) made different collective calls, at #5 or before");
}

TEST_CASE("a rank that finalizes after it has answered a survey has not skipped a call") {
  Court court(1);
  court.diagnoser.set_time(1.5);
  court.diagnoser.heartbeat(0, 1.5);
  court.diagnoser.review();
  REQUIRE(court.open_survey != 0);
  for (int rank = 0; rank < 4; ++rank) {
    if (rank > 0) court.scene.complete(rank, sum_call());
    court.diagnoser.answered(rank, court.open_survey, court.scene.snapshot(rank),
                             court.scene.members);
  }
  court.diagnoser.finalizing(0);
  court.diagnoser.review();
  CHECK(court.verdicts == 0);
}

TEST_CASE("a broken link to a silent host blames the host") {
  Court court;
  court.silence(2);
  court.silence(3);
  court.diagnoser.complained({0, Fault::peer_failed, 3, "retries exceeded"});
  court.pass(3);
  CHECK_THAT(court.verdict().text, Mentions("host h2 (ranks 2-3) has not answered") &&
                                       Mentions("rank 0 (h1): retries exceeded"));
}

TEST_CASE("a late rank is reported after 30 s, and again when that has doubled") {
  Court court;
  court.others_wait_for(2);
  court.pass(29.5);
  CHECK(court.warnings.empty());
  court.pass(1.5);
  REQUIRE(court.warnings.size() == 1);
  CHECK_THAT(court.warnings[0],
             Mentions("rank 2 (h2, pid 4711) is late, and last called all_reduce #6; "
                      "ranks 0-1,3 have waited 3"));
  court.pass(80);
  CHECK(court.warnings.size() == 2);
  CHECK(court.verdicts == 0);
}

TEST_CASE("a rank that never joins is late too") {
  Court court(2, 3);
  court.pass(2.5);
  CHECK_THAT(court.verdict().text, Mentions("rank 3 (h2, pid 4712) is late, and has not joined; "
                                            "ranks 0-2 have waited 2 s in init"));
}

TEST_CASE("a cycle is reported after 5 s") {
  Court court;
  court.scene.wait_to_receive(0, {1}, 0);
  court.scene.wait_to_receive(1, {0}, 0);
  court.pass(20);
  REQUIRE(court.warnings.size() == 1);
  CHECK_THAT(court.warnings[0], Mentions("wait in a cycle"));
}

TEST_CASE("a stopped rank is reported at once, and a stall timeout makes that fatal") {
  const bool fatal = GENERATE(false, true);
  Court court(fatal ? std::optional(2.0) : std::nullopt);
  if (GENERATE(false, true)) court.others_wait_for(1);
  court.silence(1);
  court.diagnoser.stopped(1, SIGSTOP);
  CHECK(court.warnings == std::vector<std::string>{"rank 1 (h1, pid 4710) is stopped by SIGSTOP"});
  court.pass(1.9);
  CHECK(court.verdicts == 0);
  court.pass(2);
  CHECK(court.verdicts == int(fatal));
  court.diagnoser.continued(1);
  CHECK(court.notices.size() == std::size_t(!fatal));
}

TEST_CASE("a rank that falls silent is reported, unless its whole host has") {
  Court court;
  for (const int rank : {1, 2, 3}) court.silence(rank);
  court.pass(9);
  REQUIRE(court.warnings.size() == 1);
  CHECK_THAT(court.warnings[0], Mentions("rank 1 (h1, pid 4710) has not answered for 3 s"));
  court.diagnoser.host_lost("h2", "has not answered for 10 s");
  CHECK(court.verdict().text == "host h2 (ranks 2-3) has not answered for 10 s");
}

TEST_CASE("time for which the whole job was suspended is nobody's fault") {
  Court court(5);
  court.others_wait_for(2);
  court.pass(1);
  court.ticks += 2000;
  for (const int rank : {0, 1, 3}) court.scene.wait_to_receive(rank, {2}, 101);
  court.pass(4);
  CHECK(court.verdicts == 0);
  CHECK(court.warnings.empty());
  court.pass(2);
  CHECK(court.verdict().culprit == 2);
}

}  // namespace
}  // namespace ringrun::detail::control
