#include "runtime/control/diagnosis/diagnoser.hpp"

#include <sys/wait.h>

#include <csignal>

#include "tests/runtime/control/scenes.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

// A diagnoser on a simulated clock. Ranks that have a snapshot in `scene` beat and answer surveys.
struct SimulatedJob {
  Scene scene{4};
  std::vector<std::string> warnings, notices;
  int verdicts = 0;
  int verdicts_sent = 0;
  std::uint64_t open_survey = 0;
  int ticks = 0;
  Diagnoser diagnoser;

  explicit SimulatedJob(std::optional<double> stall_timeout = {}, int joiners = 4)
      : diagnoser({.hosts = {"h1", "h1", "h2", "h2"},
                   .stall_timeout_seconds = stall_timeout,
                   .on_verdict = [this](const Verdict&) { ++verdicts; },
                   .on_warning = [this](const std::string& text) { warnings.push_back(text); },
                   .on_notice = [this](const std::string& text) { notices.push_back(text); }},
                  {.survey = [this](std::uint64_t survey, const Probe&) { open_survey = survey; },
                   .verdict = [this](const Verdict&) { ++verdicts_sent; }}) {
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
        std::optional<ReportedWait>& waiting = scene.snapshot(rank).waiting;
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
  SimulatedJob job;
  job.others_wait_for(2);
  job.silence(2);
  job.diagnoser.reported({1, Fault::peer_failed, 3, "reset"});
  job.pass(0.1);
  job.diagnoser.left(2);
  job.pass(0.1);
  job.diagnoser.ended(2, SIGSEGV);
  job.diagnoser.ended(1, W_EXITCODE(1, 0));
  job.pass(0.1);
  CHECK(job.verdict().text == "rank 2 (h2, pid 4711) was killed by SIGSEGV during all_reduce #7");
  CHECK(job.verdict().exit_status == 139);
}

TEST_CASE("to exit without finalizing is a fault, with any status") {
  SimulatedJob job;
  job.silence(3);
  SECTION("seen by its daemon") {
    job.diagnoser.ended(3, 0);
    job.pass(0.15);
    CHECK(job.verdict().text ==
          "rank 3 (h2, pid 4712) exited with status 0 without finalizing, after all_reduce #6");
  }
  SECTION("whose status is slow to come") {
    job.diagnoser.left(3);
    job.pass(2);
    job.diagnoser.ended(3, 0);
    job.pass(0.05);
    CHECK_THAT(job.verdict().text, Mentions("exited with status 0"));
  }
  SECTION("if it lives on, or its wrapper does") {
    const bool wrapped = GENERATE(false, true);
    if (wrapped) job.diagnoser.started(3, 99);
    job.diagnoser.left(3, !wrapped);
    job.pass(0.7);
    CHECK_THAT(job.verdict().text, Mentions("rank 3 (h2, pid 4712) left the job without"));
  }
  CHECK(job.verdict().exit_status == 1);
}

TEST_CASE("plain programs pass or fail by how they end") {
  SimulatedJob job({}, 0);
  SECTION("well") {
    for (int rank = 0; rank < 4; ++rank) job.diagnoser.ended(rank, 0);
    job.pass(1);
    CHECK(job.verdicts == 0);
  }
  SECTION("a kill goes before the exits that it caused, with no wait after the last") {
    for (const int rank : {0, 1, 3}) job.diagnoser.ended(rank, W_EXITCODE(1, 0));
    job.diagnoser.review();
    job.diagnoser.ended(2, SIGKILL);
    job.diagnoser.review();
    CHECK(job.verdict().text == "rank 2 (h2, pid 4711) was killed by SIGKILL");
  }
  SECTION("not at all once the user has ended the job") {
    job.diagnoser.begin_shutdown();
    job.diagnoser.ended(0, SIGINT);
    job.pass(3);
    CHECK(job.verdicts == 0);
    CHECK(job.verdicts_sent == 1);
  }
}

TEST_CASE("a rank that exits without joining is a fault once another joins") {
  const int early = GENERATE(0, 1);
  SimulatedJob job({}, early);
  job.diagnoser.ended(3, 0);
  job.pass(1);
  CHECK(job.verdicts == early);
  if (early == 0) job.diagnoser.joined(0, 1, "");
  job.pass(0.5);
  CHECK_THAT(
      job.verdict().text,
      Mentions("rank 3 (h2, pid 4712) exited with status 0 without joining the job; rank 0"));
}

TEST_CASE("ranks that have finalized may exit, or join again") {
  SimulatedJob job;
  for (int round = 0; round < 2; ++round) {
    for (int rank = 0; rank < 4; ++rank) CHECK(job.diagnoser.finalizing(rank) == (rank == 3));
    for (int rank = 0; rank < 4; ++rank) job.diagnoser.left(rank);
    for (int rank = 0; rank < 4 && round == 0; ++rank) {
      CHECK(job.diagnoser.joined(rank, 1, "") == (rank == 3));
    }
  }
  for (int rank = 0; rank < 4; ++rank) job.diagnoser.ended(rank, 0);
  job.pass(1);
  CHECK(job.verdicts == 0);
}

TEST_CASE("a mismatch waits for the other ranks to show who is the minority") {
  SimulatedJob job;
  job.scene.begin(0, sum_call());
  job.scene.begin(1, {});
  job.diagnoser.reported({0, Fault::mismatch, 1, "wrong signature"});
  const bool starved = GENERATE(false, true);
  if (starved) job.silence(3);
  job.pass(starved ? 3.5 : 1.5);
  CHECK(job.verdicts == 0);
  job.scene.begin(2, {});
  job.pass(0.45);
  CHECK(job.verdict().culprit == 0);
}

TEST_CASE("a mismatch that the histories do not show still ends the job") {
  SimulatedJob job;
  job.diagnoser.sent_digests(0, {kWorldContext, 5, {1}});
  job.diagnoser.sent_digests(3, {kWorldContext, 5, {2}});
  job.pass(2.2);
  CHECK(job.verdict().text ==
        "ranks 0,3 (h2, h1) made different collective calls, at #5 or before");
}

TEST_CASE("a rank that finalizes after it has answered a survey has not skipped a call") {
  SimulatedJob job(1);
  job.diagnoser.set_time(1.5);
  job.diagnoser.heartbeat(0, 1.5);
  job.diagnoser.review();
  REQUIRE(job.open_survey != 0);
  for (int rank = 0; rank < 4; ++rank) {
    if (rank > 0) job.scene.complete(rank, sum_call());
    job.diagnoser.answered(rank, job.open_survey, job.scene.snapshot(rank), job.scene.members);
  }
  job.diagnoser.finalizing(0);
  job.diagnoser.review();
  CHECK(job.verdicts == 0);
}

TEST_CASE("a broken link to a silent host blames the host") {
  SimulatedJob job;
  job.silence(2);
  job.silence(3);
  job.diagnoser.reported({0, Fault::peer_failed, 3, "retries exceeded"});
  job.pass(3);
  CHECK_THAT(job.verdict().text, Mentions("host h2 (ranks 2-3) has not answered") &&
                                     Mentions("rank 0 (h1): retries exceeded"));
}

TEST_CASE("a late rank is reported after 30 s, and again when that has doubled") {
  SimulatedJob job;
  job.others_wait_for(2);
  job.pass(29.5);
  CHECK(job.warnings.empty());
  job.pass(1.5);
  REQUIRE(job.warnings.size() == 1);
  CHECK_THAT(job.warnings[0],
             Mentions("rank 2 (h2, pid 4711) is late, and last called all_reduce #6; "
                      "ranks 0-1,3 have waited 3"));
  job.pass(80);
  CHECK(job.warnings.size() == 2);
  CHECK(job.verdicts == 0);
}

TEST_CASE("a call that has run out of time is blamed on the rank that it waits for") {
  SimulatedJob job;
  const bool waits = GENERATE(true, false);
  if (waits) job.others_wait_for(2);
  job.pass(2);
  job.diagnoser.reported({1, Fault::timeout, kNoRank, "its 2 s are up"});
  job.pass(0.2);
  CHECK(job.verdict().fault == Fault::timeout);
  CHECK(job.verdict().culprit == (waits ? 2 : 1));
  CHECK_THAT(job.verdict().text, Mentions(waits ? "rank 2 (h2, pid 4711) is late" : "failed"));
  CHECK_THAT(job.verdict().text, Mentions("its 2 s are up"));
}

TEST_CASE("a patient wait in finalize is no stall, but a wait for that rank is") {
  SimulatedJob job(2);
  const bool is_patient = GENERATE(true, false);
  for (const int rank : {1, 2, 3}) job.diagnoser.finalizing(rank, is_patient);
  job.pass(40);
  CHECK(job.verdicts == int(!is_patient));
  if (!is_patient) return;
  CHECK(job.warnings.empty());
  job.scene.wait_to_receive(0, {1}, 0);
  job.pass(3);
  CHECK_THAT(job.verdict().text, Mentions("wait in a cycle"));
}

TEST_CASE("a wait for a rank that has abandoned the communicator and finalized ends the job") {
  SimulatedJob job;
  job.others_wait_for(2);
  job.scene.snapshot(2).histories = {};
  job.pass(4);
  CHECK(job.verdicts == 0);
  job.diagnoser.finalizing(2, true);
  job.pass(2);
  CHECK_THAT(job.verdict().text, Mentions("in finalize"));
}

TEST_CASE("a rank that never joins is late too") {
  SimulatedJob job(2, 3);
  job.pass(2.5);
  CHECK_THAT(job.verdict().text, Mentions("rank 3 (h2, pid 4712) is late, and has not joined; "
                                          "ranks 0-2 have waited 2 s in init"));
}

TEST_CASE("a cycle is reported after 5 s") {
  SimulatedJob job;
  job.scene.wait_to_receive(0, {1}, 0);
  job.scene.wait_to_receive(1, {0}, 0);
  job.pass(20);
  REQUIRE(job.warnings.size() == 1);
  CHECK_THAT(job.warnings[0], Mentions("wait in a cycle"));
}

TEST_CASE("a stopped rank is reported at once, and a stall timeout makes that fatal") {
  const bool fatal = GENERATE(false, true);
  SimulatedJob job(fatal ? std::optional(2.0) : std::nullopt);
  if (GENERATE(false, true)) job.others_wait_for(1);
  job.silence(1);
  job.diagnoser.stopped(1, SIGSTOP);
  CHECK(job.warnings == std::vector<std::string>{"rank 1 (h1, pid 4710) is stopped by SIGSTOP"});
  job.pass(1.9);
  CHECK(job.verdicts == 0);
  job.pass(2);
  CHECK(job.verdicts == int(fatal));
  job.diagnoser.continued(1);
  CHECK(job.notices.size() == std::size_t(!fatal));
}

TEST_CASE("a rank that falls silent is reported, unless its whole host has") {
  SimulatedJob job;
  for (const int rank : {1, 2, 3}) job.silence(rank);
  job.pass(9);
  REQUIRE(job.warnings.size() == 1);
  CHECK_THAT(job.warnings[0], Mentions("rank 1 (h1, pid 4710) has not answered for 3 s"));
  job.diagnoser.host_lost("h2", "has not answered for 10 s");
  CHECK(job.verdict().text == "host h2 (ranks 2-3) has not answered for 10 s");
}

TEST_CASE("ranks that answer again share one notice") {
  SimulatedJob job;
  const auto snapshot = job.scene.ranks[1].snapshot;
  for (const int rank : {1, 3}) job.silence(rank);
  job.pass(4);
  for (const int rank : {3, 1}) {
    job.scene.ranks[rank].snapshot = snapshot;
    job.pass(0.5);
  }
  job.pass(1);
  CHECK(job.notices == std::vector<std::string>{"ranks 1,3 (h1, h2) answer again"});
}

TEST_CASE("a silent host gets one warning, and neither its ranks nor their waiters get any") {
  SimulatedJob job;
  job.others_wait_for(2);
  for (const int rank : {2, 3}) job.silence(rank);
  for (int seconds = 1; seconds < 50; ++seconds) {
    job.pass(1);
    job.diagnoser.hosts_silent(
        {.hosts = {{"h2", seconds}}, .hears_others = true, .timeout_seconds = 60});
    CHECK(job.warnings.size() == std::size_t(seconds >= 10));
  }
  job.diagnoser.hosts_silent({});
  CHECK(job.notices == std::vector<std::string>{"host h2 (ranks 2-3) answers again"});
  CHECK(job.verdicts == 0);
}

TEST_CASE("a silent host whose daemon then dies is not said to answer again") {
  SimulatedJob job;
  job.diagnoser.hosts_silent({.hosts = {{"h2", 10}}, .timeout_seconds = 60});
  job.diagnoser.hosts_silent({.timeout_seconds = 60, .given_up = {"h2"}});
  CHECK(job.warnings.size() == 1);
  CHECK(job.notices.empty());
}

TEST_CASE("silent hosts are blamed, unless the listener's own link is the likelier cause") {
  SimulatedJob job;
  Silence silence{.hosts = {{"h1", 59}, {"h2", 60, true}}, .listener = "h0", .hears_others = true};
  std::vector<std::string> blamed;
  std::string words;
  SECTION("others answer") {
    blamed = {"h1", "h2"};
    words = "hosts h1, h2 (ranks 0-3) have not answered for 60 s";
  }
  SECTION("one relays for the other") {
    silence.hosts[0].is_behind_another = true;
    blamed = {"h2"};
    words = "host h2 (ranks 2-3) has not answered for 60 s\n  host h1 (ranks 0-1) is heard only";
  }
  SECTION("none answers") {
    silence.hears_others = false;
    words = "h0 has lost touch with all other hosts";
  }
  SECTION("no carrier") {
    silence.dead_interface = "eth0";
    words = "h0 has lost its link: eth0 has no carrier";
  }
  job.diagnoser.hosts_silent(silence);
  job.diagnoser.host_lost("h2", "");
  CHECK_THAT(job.verdict().text, Mentions(words));
  CHECK(job.verdict().blamed_hosts == blamed);
}

TEST_CASE("time for which the whole job was suspended is nobody's fault") {
  SimulatedJob job(5);
  job.others_wait_for(2);
  job.pass(1);
  job.ticks += 2000;
  for (const int rank : {0, 1, 3}) job.scene.wait_to_receive(rank, {2}, 101);
  job.pass(4);
  CHECK(job.verdicts == 0);
  CHECK(job.warnings.empty());
  job.pass(2);
  CHECK(job.verdict().culprit == 2);
}

}  // namespace
}  // namespace ringrun::detail::control
