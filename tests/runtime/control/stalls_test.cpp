// Stalls that look like cycles and are none, cycles that hide, and the stacks beneath them.
#include <csignal>

#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/control/diagnosis/last_place.hpp"
#include "runtime/control/diagnosis/wait_graph.hpp"
#include "tests/runtime/control/scenes.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

// Ranks 1 and 2, on two hosts, each receive from the other.
struct CrossedReceives : Scene {
  CrossedReceives() : Scene(4) {
    for (const int rank : {1, 2}) {
      wait_to_receive(rank, {3 - rank});
      wait(rank).takes_frames = true;
      snapshot(rank).links = {{3 - rank, 80, 80}};
    }
  }

  ReportedWait& wait(int rank) { return *snapshot(rank).waiting; }
  Stall stall() const { return find_stall(*this, 30).value_or(Stall{.text = "none"}); }
};

TEST_CASE("what was sent and has not arrived is no cycle") {
  CrossedReceives scene;
  REQUIRE(scene.stall().kind == Stall::Kind::cycle);
  scene.snapshot(1).links[0].sent = 120;
  SECTION("between ranks that wait") {}
  SECTION("nor is its sender late") { scene.snapshot(1).waiting.reset(); }
  SECTION("on a link that never came up") {
    scene.snapshot(1).links = {{2, 1, 0}};
    scene.snapshot(2).links.clear();
  }
  SECTION("behind other traffic") {
    scene.wait(1).masked_seconds = scene.wait(2).masked_seconds = 31;
  }
  CHECK(
      scene.stall().text.starts_with("the network has not delivered what rank 1 (h1) sent to rank "
                                     "2 (h2); rank 2 has waited 31 s"));
  CHECK(scene.stall().culprits.empty());
}

TEST_CASE("the network is not blamed for what a rank has not read") {
  CrossedReceives scene;
  SECTION("since it waits outside the library") {
    scene.snapshot(1).links[0].sent = 120;
    scene.wait(2).takes_frames = false;
  }
  SECTION("or for a link that the cycle does not need") { scene.snapshot(0).links = {{2, 40, 0}}; }
  CHECK(scene.stall().kind == Stall::Kind::cycle);
}

TEST_CASE("a rank with another thread or request closes no cycle") {
  CrossedReceives scene;
  SECTION("a thread") { scene.wait(2).has_other_threads = true; }
  SECTION("a message beside a collective") {
    scene.wait_in(2, sum_call(), {1});
    scene.wait(2).any_peer = true;
    scene.members[kWorldContext] = {1, 2};
  }
  CHECK(scene.stall().kind == Stall::Kind::unclear);
  CHECK(
      scene.stall().text.starts_with("ranks 1-2 (h1, h2) wait for each other, though another "
                                     "thread or request of rank 2 may still end that\n"));
}

TEST_CASE("a thread elsewhere does not excuse a cycle") {
  CrossedReceives scene;
  scene.wait_to_receive(0, {1});
  scene.wait(0).has_other_threads = true;
  CHECK(scene.stall().kind == Stall::Kind::cycle);
}

TEST_CASE("other traffic hides no cycle, but excuses a wait for a late rank") {
  CrossedReceives scene;
  scene.wait(1).masked_seconds = scene.wait(2).masked_seconds = 31;
  CHECK(scene.stall().kind == Stall::Kind::cycle);
  scene.snapshot(2).waiting.reset();
  CHECK(scene.stall().text == "none");
  scene.wait_to_receive(0, {1});
  CHECK(scene.stall().culprits == std::vector{2});
}

TEST_CASE("ranks in the same calls share a stack, and the odd one goes first") {
  const Stack waiting{"MPI_Recv in libmpi_abi.so.1", "main at heat.c:9"};
  CHECK(describe_stacks({{0, waiting},
                         {1, {"smooth at heat.c:3", "main at heat.c:8"}},
                         {2, waiting},
                         {3, waiting},
                         {4, {"smooth at heat.c:4", "main at heat.c:8"}},
                         {5, {"(a debugger is attached)"}},
                         {6, {}}}) ==
        "\n  no stack of rank 5 (a debugger is attached)"
        "\n  stack of ranks 1,4:\n    smooth at heat.c:3\n    main at heat.c:8"
        "\n  stack of ranks 0,2-3:\n    MPI_Recv in libmpi_abi.so.1\n    main at heat.c:9");
}

TEST_CASE("stacks are bounded, and cannot act on a terminal") {
  CHECK(printable("a\x1b[2J\n\xc2\x9b\xff\xe2\x80\xae größe") ==
        R"(a\x1b[2J\x0a\xc2\x9b\xff\xe2\x80\xae größe)");
  std::map<int, Stack> all;
  for (int rank = 0; rank < 100; ++rank)
    all[rank] = fit_stack(Stack(30, std::to_string(rank) + std::string(300, 'x')));
  CHECK(describe_stacks(all).size() < 41'000);
  CHECK(all[0][14] == "(11 more)");
  CHECK(describe_stacks(all).ends_with("other stacks, left out: 92"));
}

// Two ranks that have not joined, with daemons that answer only when the test says so.
struct JobWithStacks {
  std::vector<std::string> printed, told;
  std::uint64_t request = 0;
  Diagnoser diagnoser{
      {.hosts = {"h1", "h2"},
       .on_verdict = [this](const Verdict& verdict) { printed.push_back(verdict.text); },
       .on_warning = [this](const std::string& text) { printed.push_back(text); },
       .on_notice = [this](const std::string& text) { printed.push_back(text); },
       .takes_stacks = true},
      {.survey = [](std::uint64_t, const Probe&) {},
       .verdict = [this](const Verdict& verdict) { told.push_back(verdict.text); },
       .stacks = [this](std::uint64_t number,
                        const std::vector<StackOrder>&) { request = number; }}};

  JobWithStacks() {
    for (const int rank : {0, 1}) diagnoser.started(rank, 70 + rank);
  }
  void pass_until(double seconds) {
    diagnoser.set_time(seconds);
    diagnoser.review();
  }
};

TEST_CASE("a verdict waits for its suspect's stack, which the ranks are not told") {
  JobWithStacks job;
  job.diagnoser.fail({.text = "late", .suspects = {1}});
  job.pass_until(1.5);
  REQUIRE(job.printed.empty());
  std::string stacks;
  SECTION("when it comes") {
    job.diagnoser.took_stack(job.request, 1, {"main"});
    job.pass_until(1.6);
    stacks = "\n  stack of rank 1:\n    main";
  }
  SECTION("but not for long") {
    job.pass_until(2.6);
    stacks = "\n  no stack of rank 1 (the daemon has not answered)";
  }
  SECTION("nor past a second fault") { job.diagnoser.aborted(0, 3); }
  SECTION("nor past the end of the ranks") {
    for (const int rank : {0, 1}) job.diagnoser.ended(rank, 0);
  }
  CHECK(job.printed == std::vector<std::string>{"late" + stacks});
  CHECK(job.told == std::vector<std::string>{"late"});
}

TEST_CASE("a warning that waits for a stack still goes before the news of its end") {
  JobWithStacks job;
  job.diagnoser.stopped(1, SIGSTOP);
  job.diagnoser.continued(1);
  CHECK(job.printed == std::vector<std::string>{"rank 1 (h2, pid 71) is stopped by SIGSTOP",
                                                "rank 1 (h2, pid 71) has continued"});
}

TEST_CASE("what the daemon knows of a death follows the verdict's first line") {
  JobWithStacks job;
  job.diagnoser.explained_death(1, "the OOM killer took it");
  job.diagnoser.ended(1, SIGKILL);
  job.pass_until(0.1);
  CHECK(job.printed == std::vector<std::string>{
                           "rank 1 (h2, pid 71) was killed by SIGKILL\n  the OOM killer took it"});
}

}  // namespace
TEST_CASE(
    "a rank that dies between calls is placed by another communicator if the world has none") {
  constexpr std::uint64_t kPair = 7;
  Scene scene(3, 0);
  scene.members[kPair] = {0, 2};
  scene.complete(0, sum_call(), kPair);
  CHECK(infer_place(scene, 2).starts_with(" after all_reduce #1 on "));
  CHECK(infer_place(scene, 1).empty());
}

TEST_CASE("a wait for a finalized rank is no deadlock while that rank's last frame may come") {
  Scene scene(2);
  scene.wait_in(0, sum_call(), {1});
  scene.complete(1, sum_call());
  scene.ranks[1].phase = Phase::finalizing;
  scene.ranks[1].phase_seconds = 31;
  scene.ranks[1].is_patient = true;
  CHECK(find_wait_for_finalized(scene));
  scene.ranks[1].snapshot.reset();
  CHECK(!find_wait_for_finalized(scene));
}

}  // namespace ringrun::detail::control
