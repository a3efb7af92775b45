// Each rule of the board, broken in a schedule that was right.
#include "collectives/algorithms/generators.hpp"
#include "collectives/verifier/verifier.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

// Ranks 0 and 1 share a host. Rank 0 broadcasts by a shared chunk, and rank 1 passes it to rank 2.
Schedule broadcast_by_shared_chunk() {
  using namespace algorithms;
  const std::vector<Lane> lanes{{{{input()}, {shared(0)}}, {{}, {slot(0)}, 0}},
                                {{{slot(0)}, {}, 0}, {{shared(0)}, {output(), link(2)}}},
                                {{{link(1)}, {output()}}}};
  Schedule schedule{
      .collective = Collective::broadcast, .in_place = true, .host_of_rank = {0, 0, 1}};
  for (const Lane& lane : lanes)
    schedule.ranks.push_back({.board_slots = 1, .shared_chunks = 1, .lanes = {lane}});
  schedule.ranks[0].board_readers = {1};
  return schedule;
}

}  // namespace

TEST_CASE("The verifier holds a schedule to the rules of the board") {
  using namespace algorithms;
  Schedule schedule = broadcast_by_shared_chunk();
  REQUIRE(verify_schedule(schedule).summary().empty());
  Lane& writer = schedule.ranks[0].lanes[0];
  Lane& reader = schedule.ranks[1].lanes[0];
  std::string problem;
  SECTION("a signal before the write") {
    std::swap(writer[0], writer[1]);
    problem = "shared chunk 0";
  }
  SECTION("no wait") {
    reader.erase(reader.begin());
    problem = "rank 1, lane 0, step 0: reads shared chunk 0 of rank 0, but no earlier step";
  }
  SECTION("a wait in another lane") {
    reader[1].after = {{0, 0}};
    schedule.ranks[1].lanes = {{reader[0]}, {reader[1]}};
    problem = "no earlier step of its lane";
  }
  SECTION("a second write") {
    writer.insert(writer.begin(), Step(writer[0]));
    problem = "writes shared chunk 0 again";
  }
  SECTION("a write to another's chunk") {
    reader[1].sinks.push_back(shared(0));
    problem = "writes on the board of rank 0";
  }
  SECTION("a chunk past the last") {
    writer[0].sinks = {shared(0, 1)};
    problem = "uses chunk 1 of the shared scratch";
  }
  SECTION("a reader that is not listed") {
    schedule.ranks[0].board_readers->clear();
    problem = "does not list it as a reader";
  }
  SECTION("a listed reader on another host") {
    schedule.ranks[0].board_readers = {1, 2};
    problem = "lists rank 2 as a reader";
  }
  SECTION("a board on another host") {
    schedule.host_of_rank = {0, 1, 1};
    schedule.ranks[0].board_readers.reset();
    problem = "uses the memory of rank 0, which is on another host";
  }
  SECTION("tiles that would differ") {
    schedule.ranks[2].shared_chunks = 0;
    problem = "rank 2: has 1 board slots and 0 shared chunks";
  }
  SECTION("more slots than a board has") {
    for (RankSchedule& rank : schedule.ranks) rank.board_slots = kMostBoardSlots + 1;
    problem = "the limit is 16";
  }
  SECTION("two lanes on one host") {
    schedule.host_of_rank.clear();
    schedule.ranks[0].lanes.emplace_back();
    problem = "may have only one lane";
  }
  CHECK_THAT(verify_schedule(schedule).summary(), Mentions(problem));
}

}  // namespace ringrun::detail
