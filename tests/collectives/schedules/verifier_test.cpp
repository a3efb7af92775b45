#include "collectives/verifier/verifier.hpp"

#include "tests/collectives/schedules/samples.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

using namespace algorithms;
using Kind = Problem::Kind;

Schedule out_of_place(Collective collective, const std::vector<std::vector<Lane>>& ranks,
                      int chunks_per_block = 1) {
  Schedule schedule{.collective = collective, .out_of_place = true};
  for (const std::vector<Lane>& lanes : ranks) {
    schedule.ranks.push_back({chunks_per_block, 2, 2, 0, lanes});
  }
  return schedule;
}

// An all-reduce in which two ranks swap their inputs.
Schedule swap_and_add() {
  const auto lane = [](int peer) {
    return Lane{{{input()}, {link(peer)}}, {{input(), link(peer)}, {output()}}};
  };
  return out_of_place(Collective::all_reduce, {{lane(1)}, {lane(0)}});
}

void expect_problem(const Schedule& schedule, Kind kind, const std::string& text) {
  const Verification verification = verify_schedule(schedule);
  REQUIRE_FALSE(verification.valid());
  CHECK_THAT(verification.problems[0].message, Mentions(text));
  CHECK(verification.problems[0].kind == kind);
}

ScheduleFacts facts_of(const Schedule& schedule) {
  const Verification verification = verify_schedule(schedule);
  REQUIRE(verification.summary().empty());
  return verification.facts;
}

TEST_CASE("a wrong result is blamed on the step that left it") {
  Schedule schedule = swap_and_add();
  Lane& lane = schedule.ranks[1].lanes[0];
  SECTION("a rank left out") {
    lane[1].sources = {link(0)};
    expect_problem(schedule, Kind::result,
                   "rank 1, lane 0, step 1: leaves input chunk 0 of rank 0 in output chunk 0");
    const Problem problem = verify_schedule(schedule).problems.at(0);
    CHECK(std::tuple(problem.rank, problem.lane, problem.step) == std::tuple(1, 0, 1));
  }
  SECTION("a rank counted twice") {
    lane[1].sources.push_back(input());
    expect_problem(schedule, Kind::result, "rank 1 counted more than once");
  }
  SECTION("an output never written") {
    lane[1].sinks = {scratch()};
    expect_problem(schedule, Kind::result, "rank 1: no step writes output chunk 0");
  }
  SECTION("a chunk read before it is written") {
    lane[1].sources[0] = scratch(1);
    expect_problem(schedule, Kind::result, "reads scratch chunk 1 before anything has written it");
  }
}

TEST_CASE("one rank twice does not make up for another") {
  const Lane give{{{input()}, {link(0)}}};
  const Lane add{{{link(1), input()}, {output()}},
                 {{link(2), output()}, {output()}},
                 {{link(3), output()}, {output()}}};
  Schedule schedule = out_of_place(Collective::reduce, {{add}, {give}, {give}, {give}});
  CHECK(verify_schedule(schedule).valid());
  schedule.ranks[0].lanes[0][1] = {{link(2)}, {scratch()}, 1, {}, {0}};
  schedule.ranks[0].lanes[0][2].sources.push_back(input());
  expect_problem(schedule, Kind::result, "ranks 0-1,3 with rank 0 counted more than once");
}

TEST_CASE("each claim about aliasing is proved") {
  const auto lane = [](int peer) {
    return Lane{
        {{input()}, {link(peer)}}, {{link(peer)}, {output()}}, {{input(), output()}, {output()}}};
  };
  Schedule schedule = out_of_place(Collective::all_reduce, {{lane(1)}, {lane(0)}});
  CHECK(verify_schedule(schedule).valid());
  schedule.in_place = true;
  expect_problem(schedule, Kind::result, "(in place)");
}

TEST_CASE("messages must match") {
  Schedule schedule = swap_and_add();
  Lane& lane = schedule.ranks[0].lanes[0];
  SECTION("one too many") {
    lane.push_back(lane[0]);
    expect_problem(schedule, Kind::unmatched, "step 2: sends to rank 1 on channel 0, but nothing");
  }
  SECTION("one too few") {
    lane.erase(lane.begin());
    expect_problem(schedule, Kind::unmatched, "rank 1, lane 0, step 1: receives from rank 0");
  }
  SECTION("of another length") {
    lane[0].chunks = 0;
    expect_problem(schedule, Kind::size, "expects 1 chunk, but rank 0, lane 0, step 0 sends 0");
  }
  SECTION("from two lanes") {
    schedule.ranks[0].lanes.push_back({lane[0]});
    expect_problem(schedule, Kind::race, "cannot share a connection");
  }
}

TEST_CASE("a chunk may not take the size of another") {
  const Lane lane{{{input(0)}, {output(1)}}, {{output(1)}, {output(0)}}, {{input(1)}, {output(1)}}};
  Schedule schedule = out_of_place(Collective::all_gather, {{lane}}, 2);
  expect_problem(schedule, Kind::size, "step 0: gives input chunk 0 of rank 0 the size of chunk 1");
  const Verification imported = verify_imported_schedule(schedule);
  CHECK(imported.valid());
  CHECK_FALSE(imported.facts.uneven_chunks);
}

TEST_CASE("a stream buffers one message and no more") {
  Schedule schedule = swap_and_add();
  SECTION("both receive first") {
    for (RankSchedule& rank : schedule.ranks) std::swap(rank.lanes[0][0], rank.lanes[0][1]);
    expect_problem(schedule, Kind::deadlock, "waits for a message from rank 1, lane 0, step 1");
  }
  SECTION("both send twice first") {
    for (RankSchedule& rank : schedule.ranks) {
      const Lane once = rank.lanes[0];
      rank.lanes[0] = {once[0], once[0], once[1], once[1]};
    }
    expect_problem(schedule, Kind::deadlock, "has no room to send");
  }
  SECTION("two lanes wait for each other") {
    schedule.ranks[0].lanes.push_back({{.chunks = 0, .after = {{0, 1}}}});
    schedule.ranks[0].lanes[0][0].after = {{1, 0}};
    expect_problem(schedule, Kind::deadlock, "waits for rank 0, lane 1, step 0");
  }
}

TEST_CASE("uses of a chunk are ordered by waits or by messages, never by luck") {
  // Rank 1 adds and returns the sum. In place, rank 0 receives it over what it sent.
  const Lane add{{{link(0), input()}, {output(), link(0)}}};
  const Lane send{{{input()}, {link(1)}}};
  const Lane receive{{{link(1)}, {output()}}};
  Schedule schedule = out_of_place(Collective::all_reduce, {{send, receive}, {add}});
  schedule.in_place = true;
  CHECK(verify_schedule(schedule).valid());

  schedule = swap_and_add();
  const Lane both = schedule.ranks[0].lanes[0];
  schedule.ranks[0].lanes = {{both[0]}, {both[1]}};
  CHECK(verify_schedule(schedule).valid());
  schedule.in_place = true;
  expect_problem(schedule, Kind::race, "writes output chunk 0, which rank 0, lane 0, step 0 reads");
  schedule.ranks[0].lanes[1][0].after = {{0, 0}};
  CHECK(verify_schedule(schedule).valid());

  schedule.ranks[1].lanes.push_back({{{output()}, {scratch()}}});
  CHECK_FALSE(verify_schedule(schedule).valid());
}

TEST_CASE("a rank's buffers are its peers' only while it is in the call") {
  const auto signal = [](int rank, int index) { return Step{{}, {slot(rank, index)}, 0}; };
  const auto await = [](int rank, int index) { return Step{{slot(rank, index)}, {}, 0}; };
  const Step copy{{{Place::peer_input, 0, 0}}, {output()}};
  Schedule schedule = out_of_place(
      Collective::broadcast, {{{signal(0, 0), await(1, 0)}}, {{await(0, 0), copy, signal(1, 0)}}});
  CHECK(verify_schedule(schedule).valid());
  Lane& reader = schedule.ranks[1].lanes[0];
  SECTION("too early") {
    std::swap(reader[0], reader[1]);
    expect_problem(schedule, Kind::race, "rank 0, which may not have begun");
  }
  SECTION("too late") {
    std::swap(reader[1], reader[2]);
    expect_problem(schedule, Kind::race, "rank 0, which may have ended");
  }
  SECTION("a slot that is never written") {
    reader.pop_back();
    expect_problem(schedule, Kind::unmatched, "board slot 0 of rank 1, which nothing writes");
  }
  SECTION("a slot that is written twice") {
    reader.push_back(signal(1, 0));
    expect_problem(schedule, Kind::race, "writes board slot 0");
  }
}

TEST_CASE("a barrier must hear from every rank") {
  Schedule schedule = samples::built_in("recursive_doubling", Collective::barrier, 2);
  CHECK(verify_schedule(schedule).valid());
  schedule.ranks[0].lanes = {{{{}, {link(1)}, 0}}};
  schedule.ranks[1].lanes = {{{{link(0)}, {}, 0}}};
  expect_problem(schedule, Kind::result, "rank 0: may leave the barrier before rank 1");
}

TEST_CASE("indices are checked before they are used") {
  const auto [step, text] = GENERATE(table<Step, std::string>({
      {{{input(1)}, {output()}}, "uses chunk 1 of the input, which has 1"},
      {{{input()}, {scratch(-1)}}, "uses chunk -1 of the scratch"},
      {{{input()}, {link(2)}}, "names rank 2"},
      {{{input()}, {link(0)}}, "link to its own rank"},
      {{{input()}, {slot(1)}}, "not its own"},
      {{{input()}, {}}, "needs a source and a sink"},
      {{{input()}, {output()}, 1, {{0, 9}}}, "step 9 of lane 0, which does not exist"},
  }));
  Schedule schedule = swap_and_add();
  schedule.ranks[0].lanes[0].push_back(step);
  expect_problem(schedule, Kind::malformed, text);
}

TEST_CASE("the facts that the engine relies on") {
  using enum Collective;
  CHECK_FALSE(facts_of(samples::built_in("ring", all_reduce, 5)).keeps_rank_order);
  CHECK(facts_of(samples::built_in("recursive_doubling", all_reduce, 5)).keeps_rank_order);
  CHECK(facts_of(samples::built_in("ring", all_gather, 5)).uneven_blocks);
  CHECK_FALSE(facts_of(samples::built_in("bruck", all_to_all, 5)).uneven_blocks);

  Schedule schedule = swap_and_add();
  CHECK(facts_of(schedule).same_bits);
  CHECK_FALSE(facts_of(schedule).keeps_rank_order);
  CHECK_FALSE(facts_of(schedule).writes_input);
  schedule.ranks[0].lanes[0][1].sinks.push_back(input());
  CHECK(facts_of(schedule).writes_input);

  // Each of three ranks starts from its own input, so each has another grouping.
  schedule.ranks.resize(3, schedule.ranks[0]);
  for (int rank = 0; rank < 3; ++rank) {
    const Operand next = link((rank + 1) % 3);
    const Operand previous = link((rank + 2) % 3);
    schedule.ranks[rank].lanes = {{{{input()}, {next}},
                                   {{input()}, {previous}},
                                   {{input(), next}, {output()}},
                                   {{output(), previous}, {output()}}}};
  }
  CHECK_FALSE(facts_of(schedule).same_bits);
}

}  // namespace
}  // namespace ringrun::detail
