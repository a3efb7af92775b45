#include <csignal>

#include "runtime/control/diagnosis/digest_table.hpp"
#include "runtime/control/diagnosis/disagreement.hpp"
#include "runtime/control/diagnosis/last_place.hpp"
#include "runtime/control/diagnosis/wait_graph.hpp"
#include "tests/runtime/control/scenes.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

Disagreement disagreement_in(const Scene& scene) {
  return find_disagreement(scene).value_or(Disagreement{});
}
std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }
Stall stall_of(const Scene& scene) { return find_stall(scene, 30).value_or(Stall{}); }

TEST_CASE("a disagreement names the minority and the field, and shows both calls") {
  Scene scene(4);
  ReportedCall odd = sum_call();
  odd.op = "max";
  for (int rank = 0; rank < 4; ++rank) scene.begin(rank, rank == 2 ? odd : sum_call());
  const Disagreement found = disagreement_in(scene);
  CHECK(found.verdict.text ==
        "rank 2 (h2) called all_reduce #7 with op max; ranks 0-1,3 used sum\n"
        "  rank 2: all_reduce #7 (type f64, op max, count 4)\n"
        "  ranks 0-1,3: all_reduce #7 (type f64, op sum, count 4)");
  CHECK(found.verdict.culprit == 2);
  CHECK(found.complete);
}

TEST_CASE("each field of a call has its words") {
  ReportedCall usual = sum_call();
  ReportedCall odd = usual;
  std::string words;
  SECTION("count") {
    odd.count = 0;
    words = "all_reduce #7 with count 0; ranks 1-2 used 4";
  }
  SECTION("type and count") {
    odd.type = DataType::f32;
    odd.count = 8;
    words = "all_reduce #7 with type f32 and count 8; ranks 1-2 used f64 and 4";
  }
  SECTION("collective") {
    odd = {};
    words = "barrier #7; ranks 1-2 called all_reduce";
  }
  SECTION("root and size") {
    usual = {.collective = Collective::broadcast, .count = 8};
    odd = {.collective = Collective::broadcast, .root = 1, .count = 9};
    words = "broadcast #7 with size 9 B and root 1; ranks 1-2 used 8 B and 0";
  }
  SECTION("counts that only the signature shows") {
    odd = usual = {.collective = Collective::all_gather, .uneven = true};
    odd.signature = 1;
    words = "all_gather_v #7 with other counts than ranks 1-2";
  }
  SECTION("options") {
    odd.signature = 1;
    words = "all_reduce #7 with another algorithm or schedule than ranks 1-2";
  }
  Scene scene(3);
  for (int rank = 0; rank < 3; ++rank) scene.begin(rank, rank == 0 ? odd : usual);
  CHECK_THAT(disagreement_in(scene).verdict.text, Mentions("rank 0 (h1) called " + words));
}

TEST_CASE("a tie names both sides and no culprit, and may yet be broken") {
  Scene scene(3);
  scene.begin(0, {.collective = Collective::broadcast, .root = 0});
  scene.begin(2, {.collective = Collective::broadcast, .root = 2});
  const Disagreement found = disagreement_in(scene);
  CHECK(first_line(found.verdict.text) ==
        "rank 0 (h1) called broadcast #7 with root 0; rank 2 (h2) used 2");
  CHECK_THAT(found.verdict.text, Mentions("rank 1: not seen to make this call"));
  CHECK(found.verdict.culprit == kNoRank);
  CHECK_FALSE(found.complete);
}

TEST_CASE("ranks that are merely apart agree, and the first difference counts") {
  Scene scene(3);
  scene.complete(0, sum_call());
  scene.ranks[1].snapshot.reset();
  std::vector<ReportedCall>& recent = scene.snapshot(2).histories[kWorldContext].recent;
  recent.erase(recent.begin(), recent.begin() + 3);
  CHECK_FALSE(find_disagreement(scene));

  scene.members[9] = {2, 0};
  for (const int root : {1, 2})
    scene.complete(0, {.collective = Collective::scatter, .root = root}, 9);
  for (const int root : {0, 0})
    scene.complete(2, {.collective = Collective::scatter, .root = root}, 9);
  CHECK_THAT(disagreement_in(scene).verdict.text,
             Mentions("scatter #1 on the communicator of ranks 0,2"));
}

TEST_CASE("the digest table compares ranks that are never at the same call") {
  DigestTable digest_table;
  CHECK_FALSE(digest_table.record(0, {1, 3, {11, 12, 13}}));
  CHECK_FALSE(digest_table.record(1, {2, 2, {99}}));
  CHECK_FALSE(digest_table.record(1, {1, 1, {11}}));
  SECTION("by digest") {
    CHECK(digest_table.record(1, {1, 2, {99}}).value_or(Conflict{}).sequence == 2);
  }
  SECTION("by their number of calls") {
    CHECK_FALSE(digest_table.record(2, {1, 3, {13}, true}));
    CHECK(digest_table.record(1, {1, 1, {}, true}).value_or(Conflict{}).sequence == 2);
  }
  SECTION("and keeps a communicator in use among many short-lived ones") {
    for (std::uint64_t context = 10; context < 10'000; ++context) {
      digest_table.record(0, {context % 100 == 0 ? 1 : context, 1, {11}});
    }
    CHECK(digest_table.record(1, {1, 2, {99}}));
  }
  SECTION("and keeps any number of communicators, for as long as a rank holds them") {
    for (std::uint64_t context = 10; context < 20'000; ++context) {
      digest_table.record(
          0, {.context = context, .last_sequence = 1, .digests = {11}, .is_first = true});
      if (context % 2 != 0) digest_table.record(0, {.context = context, .is_last = true});
    }
    CHECK(digest_table.record(1, {10, 1, {99}}));
    CHECK_FALSE(digest_table.record(1, {11, 1, {99}}));
  }
}

TEST_CASE("the end of the wait chain is blamed, and not the neighbour") {
  Scene scene(4);
  scene.wait_in(0, sum_call(), {3, 1});
  scene.wait_in(3, sum_call(), {0});
  scene.wait_to_receive(1, {2});
  SECTION("a late rank") {
    CHECK(stall_of(scene).text ==
          "rank 2 (h2, pid 4711) is late, and last called all_reduce #6; "
          "ranks 0,3 have waited 31 s in all_reduce #7 for ranks 1-2\n"
          "  rank 1 has waited 31 s in recv for rank 2");
  }
  SECTION("a stopped one") {
    scene.ranks[2].snapshot.reset();
    scene.ranks[2].stop_signal = SIGSTOP;
    CHECK_THAT(stall_of(scene).text, Mentions("rank 2 (h2, pid 4711) is stopped by SIGSTOP; "));
  }
  CHECK(stall_of(scene).culprits == std::vector{2});
  CHECK_FALSE(find_stall(scene, 60));
}

TEST_CASE("a cycle is printed as a cycle, without those who only wait for it") {
  Scene scene(5);
  scene.wait_to_receive(0, {2});
  scene.wait_to_receive(1, {2});
  scene.wait_to_receive(2, {3});
  SECTION("of receives") {
    scene.wait_to_receive(3, {1});
    CHECK(first_line(stall_of(scene).text) ==
          "ranks 1-3 (h1, h2) wait in a cycle: rank 1 -> rank 2 -> rank 3 -> rank 1");
  }
  SECTION("of receives from any rank") {
    for (int rank = 0; rank < 5; ++rank) scene.wait_to_receive(rank, {0, 1, 2, 3, 4});
    CHECK_THAT(stall_of(scene).text, Mentions("rank 0 -> rank 1 -> rank 0"));
  }
  SECTION("through finalize") {
    scene.ranks[3].phase = Phase::finalizing;
    scene.ranks[3].phase_seconds = 40;
    CHECK(stall_of(scene).kind == Stall::Kind::cycle);
  }
  SECTION("but not while a rank outside it could send") {
    scene.wait_to_receive(3, {1, 4});
    CHECK(stall_of(scene).culprits == std::vector{4});
  }
}

TEST_CASE("collectives in crossed order are a cycle") {
  Scene scene(2);
  scene.members[5] = {0, 1};
  scene.snapshot(0).histories[5];
  scene.wait_in(0, sum_call(), {1});
  scene.wait_in(1, {}, {0}, 31, 5);
  CHECK_THAT(stall_of(scene).text,
             Mentions("rank 0 -> rank 1 -> rank 0") &&
                 Mentions("in barrier #1 on the communicator of ranks 0-1 for rank 0"));
}

TEST_CASE("ranks in one collective are no cycle") {
  Scene scene(2);
  scene.wait_in(0, sum_call(), {1});
  scene.wait_in(1, sum_call(), {0});
  CHECK(stall_of(scene).kind == Stall::Kind::stuck);
  CHECK_THAT(stall_of(scene).text, Mentions("check the network"));
}

TEST_CASE("ranks that await one collective in different functions are no cycle") {
  Scene scene(3);
  scene.wait_in(0, sum_call(), {1});
  scene.wait_in(1, sum_call(), {0});
  scene.snapshot(0).waiting = {31, "MPI_Wait (MPI_Iallreduce #7)", kWorldContext, true, {1}, false,
                               7};
  scene.snapshot(1).waiting = {
      31, "MPI_Waitall (MPI_Iallreduce #7)", kWorldContext, true, {0}, false, 7};
  CHECK_THAT(stall_of(scene).text,
             Mentions("ranks 0-1 have waited 31 s in MPI_Wait (MPI_Iallreduce #7) for rank 2"));
}

TEST_CASE("a wait for a lock leads to its holder") {
  Scene scene(3);
  scene.uses_mpi_names = true;
  scene.snapshot(0).waiting = {
      .seconds = 31, .call = "MPI_Win_lock (held by rank 2)", .peers = {2}};
  SECTION("who is late") {
    CHECK(stall_of(scene).text ==
          "rank 2 (h2, pid 4711) is late, and last called MPI_Allreduce #6; "
          "rank 0 has waited 31 s in MPI_Win_lock (held by rank 2)");
  }
  SECTION("who waits in turn") {
    scene.ranks[2].phase = Phase::finalizing;
    scene.ranks[2].phase_seconds = 40;
    CHECK_THAT(stall_of(scene).text, Mentions("rank 0 -> rank 2 -> rank 0") &&
                                         Mentions("rank 2 has waited 40 s in MPI_Finalize"));
  }
}

TEST_CASE("a cycle through 10,000 ranks is found, and told briefly") {
  constexpr int kSize = 10'000;
  Scene scene(kSize, 0);
  for (int rank = 0; rank < kSize; ++rank) scene.wait_to_receive(rank, {(rank + 1) % kSize});
  const Stall stall = stall_of(scene);
  CHECK(stall.culprits.size() == kSize);
  CHECK(stall.text.size() < 2000);
}

TEST_CASE("a root that may have run ahead does not show where a dead rank was") {
  Scene scene(2, 0);
  scene.ranks[1].snapshot.reset();
  for (std::uint64_t call = 0; call < kHistoryCalls; ++call)
    scene.complete(0, {.collective = Collective::broadcast});
  CHECK(infer_place(scene, 1) == " at or before broadcast #64");
  scene.complete(0, sum_call());
  CHECK(infer_place(scene, 1) == " after all_reduce #65");
}

TEST_CASE("the status has a line for each place") {
  Scene scene(6);
  scene.wait_in(0, sum_call(), {1}, 2);
  scene.wait_in(1, sum_call(), {2}, 1);
  scene.ranks[4].snapshot.reset();
  scene.begin(5, sum_call());
  CHECK(describe_status(scene) ==
        "where the ranks are:\n"
        "  ranks 0-1 have waited 2 s in all_reduce #7 for ranks 2-4\n"
        "  ranks 2-3 (h2): running, last called all_reduce #6\n"
        "  rank 4 (h3, pid 4713): not answering\n"
        "  rank 5 (h3, pid 4714): running, begun all_reduce #7");
}

}  // namespace
}  // namespace ringrun::detail::control
