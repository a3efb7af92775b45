#include "collectives/algorithms/catalogue.hpp"

#include <random>

#include "collectives/algorithms/selection.hpp"
#include "collectives/verifier/verifier.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

// Hosts of uneven sizes, whose ranks are not neighbours.
std::vector<int> scattered_hosts(int ranks, std::mt19937& random) {
  const int hosts = 1 + static_cast<int>(random() % ranks);
  std::vector<int> host_of_rank(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    host_of_rank[rank] = rank < hosts ? rank : static_cast<int>(random() % hosts);
  return host_of_rank;
}

void check_proof(const Algorithm& algorithm, const std::vector<int>& host_of_rank, int root) {
  const Verification proof = verify_schedule(whole_schedule(algorithm, host_of_rank, root));
  INFO(algorithm.name << ' ' << name_of(algorithm.collective) << " on " << host_of_rank.size()
                      << " ranks, root " << root << '\n'
                      << proof.summary());
  REQUIRE(proof.valid());
  CHECK(proof.facts.same_bits);
  CHECK(proof.facts.uneven_chunks);
  CHECK_FALSE(proof.facts.writes_input);
  CHECK_FALSE(proof.facts.writes_input_in_place);
  if (algorithm.order != ReductionOrder::any) CHECK(proof.facts.keeps_rank_order);
  if (algorithm.uneven) CHECK(proof.facts.uneven_blocks);
}

}  // namespace

TEST_CASE("Every built-in schedule is right for 1 to 33 ranks, and is what the catalogue says") {
  const Algorithm& algorithm = catalogue()[GENERATE(range(std::size_t{0}, catalogue().size()))];
  std::mt19937 random(7);
  for (int ranks = 1; ranks <= 33; ++ranks) {
    const int root = has_root(algorithm.collective) ? static_cast<int>(random() % ranks) : 0;
    if (algorithm.data_path != DataPath::links) {
      check_proof(algorithm, std::vector<int>(ranks), root);
      continue;
    }
    check_proof(algorithm, scattered_hosts(ranks, random), root);
  }
}

TEST_CASE("The table has a fitting algorithm for every kind of call") {
  std::mt19937_64 random(11);
  for (int trial = 0; trial < 5000; ++trial) {
    CallTraits call{static_cast<Collective>(random() % kCollectiveNames.size()),
                    random() >> (24 + random() % 40),
                    1 + static_cast<int>(random() >> (50 + random() % 14))};
    call.hosts = random() % 2 == 0 ? 1 : 1 + static_cast<int>(random() % call.ranks);
    call.oversubscribed = random() % 2 == 0;
    call.data_path = static_cast<DataPath>(random() % (call.hosts == 1 ? 4 : 2));
    call.most_host_ranks = call.ranks - call.hosts + 1;
    call.order =
        reduces(call.collective) ? static_cast<ReductionOrder>(random() % 4) : ReductionOrder::any;
    const bool has_v_form =
        input_blocks(call.collective, 2) + output_blocks(call.collective, 2) > 2;
    call.uneven = has_v_form && random() % 2 == 0;
    REQUIRE(applies(select_algorithm(call), call));
  }
}

TEST_CASE("An algorithm that cannot serve a call says why") {
  CallTraits call{Collective::reduce_scatter, 1000, 4, 1};
  CHECK(why_not_usable("ring", call).empty());
  CHECK(why_not_usable("tree", call) == "has no form for that collective");
  CHECK_THAT(std::string(why_not_usable("one_shot", call)), Mentions("share memory"));
  call.order = ReductionOrder::rank_order;
  CHECK(why_not_usable("ring", call) == "does not keep rank order");
  call.order = ReductionOrder::one_pass;
  CHECK(why_not_usable("ring", call) == "is not reproducible");
  call.data_path = DataPath::mapped_buffers;
  call.uneven = true;
  CHECK(why_not_usable("direct", call) == "needs blocks of one size");
}

TEST_CASE("A forced algorithm comes before a tuned one, and each only where it applies") {
  CallTraits call{Collective::all_reduce, 1000, 4, 2};
  const std::vector<TuningRule> tuned{{Collective::all_reduce, 4, 2, 999, "ring"},
                                      {Collective::all_reduce, 4, 2, 1000, "tree"}};
  CHECK(select_algorithm(call, "", tuned).name == "tree");
  CHECK(select_algorithm(call, "ring", tuned).name == "ring");
  CHECK(select_algorithm(call, "one_shot", tuned).name == "tree");
  call.order = ReductionOrder::one_pass;
  CHECK(select_algorithm(call, "ring", tuned).name == "gathered");
  call = {Collective::all_reduce, 1000, 5, 2};
  CHECK(select_algorithm(call, "", tuned).name == select_algorithm(call).name);
}

}  // namespace ringrun::detail
