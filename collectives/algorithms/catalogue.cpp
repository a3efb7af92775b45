#include "collectives/algorithms/catalogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

std::span<const Algorithm> catalogue() {
  using namespace algorithms;
  using enum Collective;
  using enum DataPath;
  using enum ReductionOrder;
  constexpr bool kWide = true;
  constexpr bool kNarrow = false;
  constexpr bool kUneven = true;
  static constexpr Algorithm kAlgorithms[] = {
      {"ring", all_reduce, ring_all_reduce, links, any},
      {"ring", reduce_scatter, ring_reduce_scatter, links, any, kNarrow, kUneven},
      {"ring", all_gather, ring_all_gather, links, one_pass, kNarrow, kUneven},
      {"ring", broadcast, ring_broadcast},
      {"ring", reduce, ring_reduce, links, any},
      {"ring", scan, ring_scan, links, left_to_right},
      {"ring", exclusive_scan, ring_scan, links, left_to_right},
      {"scatter_gather", broadcast, scatter_gather_broadcast},
      {"recursive_doubling", all_reduce, doubling_all_reduce, links, rank_order},
      {"recursive_doubling", scan, doubling_scan, links, rank_order},
      {"recursive_doubling", exclusive_scan, doubling_scan, links, rank_order},
      {"recursive_doubling", barrier, dissemination_barrier},
      {"halving_doubling", all_reduce, halving_doubling_all_reduce, links, any, kWide},
      {"tree", broadcast, tree_broadcast},
      {"tree", reduce, tree_reduce, links, any},
      {"tree", all_reduce, tree_all_reduce, links, any},
      {"tree", gather, tree_gather, links, one_pass, kWide},
      {"tree", scatter, tree_scatter, links, one_pass, kWide},
      {"bruck", all_gather, bruck_all_gather, links, one_pass, kWide, kUneven},
      {"bruck", all_to_all, bruck_all_to_all, links, one_pass, kWide},
      {"pairwise", all_gather, pairwise_all_gather, links, one_pass, kNarrow, kUneven},
      {"pairwise", all_to_all, pairwise_all_to_all, links, one_pass, kNarrow, kUneven},
      {"pairwise", reduce_scatter, pairwise_reduce_scatter, links, any, kNarrow, kUneven},
      {"linear", gather, linear_gather, links, one_pass, kNarrow, kUneven},
      {"linear", scatter, linear_scatter, links, one_pass, kNarrow, kUneven},
      {kSparse, all_to_all, pairwise_all_to_all, links, one_pass, kNarrow, kUneven},
      {kSparse, gather, linear_gather, links, one_pass, kNarrow, kUneven},
      {kSparse, scatter, linear_scatter, links, one_pass, kNarrow, kUneven},
      {"relayed", gather, relayed_gather},
      {"relayed", scatter, relayed_scatter},
      {"chain", all_reduce, chain_all_reduce, links, left_to_right, kWide},
      {"chain", reduce_scatter, chain_reduce_scatter, links, left_to_right, kWide, kUneven},
      {"chain", reduce, chain_reduce, links, left_to_right, kWide},
      {"gathered", all_reduce, gathered_all_reduce, links, one_pass, kWide},
      {"gathered", reduce_scatter, gathered_reduce_scatter, links, one_pass, kWide},
      {"gathered", reduce, gathered_reduce, links, one_pass, kWide},
      {"gathered", scan, gathered_scan, links, one_pass, kWide},
      {"gathered", exclusive_scan, gathered_scan, links, one_pass, kWide},
      {"ordered", all_reduce, ordered_all_reduce, links, one_pass, kWide},
      {"ordered", reduce_scatter, ordered_reduce_scatter, links, one_pass, kWide, kUneven},
      {"ordered", reduce, ordered_reduce, links, one_pass, kWide},
      {"ordered", scan, ordered_scan, links, one_pass, kWide},
      {"ordered", exclusive_scan, ordered_scan, links, one_pass, kWide},
      {"hierarchical", all_reduce, hierarchical_all_reduce, links, any, kWide},
      {"hierarchical", reduce_scatter, hierarchical_reduce_scatter, host_boards, any, kNarrow,
       kUneven},
      {"hierarchical", all_gather, hierarchical_all_gather, host_boards, one_pass, kNarrow,
       kUneven},
      {"hierarchical", broadcast, hierarchical_broadcast, host_boards},
      {"hierarchical", reduce, hierarchical_reduce, host_boards, any},
      {"hierarchical_doubling", all_reduce, hierarchical_doubling_all_reduce, links, any},
      {"hierarchical_doubling", reduce_scatter, hierarchical_doubling_reduce_scatter, host_boards,
       any, kWide},
      {"hierarchical_doubling", all_gather, hierarchical_doubling_all_gather, host_boards, one_pass,
       kWide},
      {"hierarchical_doubling", barrier, hierarchical_doubling_barrier, host_boards},
      {"hierarchical_tree", broadcast, hierarchical_tree_broadcast, host_boards},
      {"hierarchical_tree", reduce, hierarchical_tree_reduce, host_boards, any},
      {"hierarchical_tree", gather, hierarchical_tree_gather, host_boards, one_pass, kWide},
      {"hierarchical_tree", scatter, hierarchical_tree_scatter, host_boards, one_pass, kWide},
      {"hierarchical_tree", scan, hierarchical_tree_scan, host_boards, rank_order},
      {"hierarchical_tree", exclusive_scan, hierarchical_tree_scan, host_boards, rank_order},
      {"hierarchical_grid", all_to_all, hierarchical_grid_all_to_all, host_boards, one_pass, kWide},
      {"one_shot", all_reduce, one_shot_reduction, board},
      {"one_shot", reduce, one_shot_reduction, board},
      {"one_shot", scan, one_shot_reduction, board},
      {"one_shot", exclusive_scan, one_shot_reduction, board},
      {"one_shot", reduce_scatter, one_shot_reduce_scatter, board, one_pass, kNarrow, kUneven},
      {"one_shot", all_gather, one_shot_all_gather, board, one_pass, kNarrow, kUneven},
      {"one_shot", all_to_all, one_shot_all_to_all, board},
      {"one_shot", broadcast, one_shot_broadcast, board},
      {"one_shot", gather, one_shot_gather, board},
      {"one_shot", scatter, one_shot_scatter, board},
      {"one_shot", barrier, one_shot_barrier, board},
      {"sliced", all_reduce, sliced_reduction, board},
      {"sliced", reduce, sliced_reduction, board},
      {"direct", all_reduce, direct_all_reduce, mapped_buffers},
      {"direct", reduce_scatter, direct_reduce_scatter, mapped_buffers},
      {"direct", all_gather, direct_all_gather, mapped_buffers},
      {"direct", broadcast, direct_broadcast, mapped_buffers},
  };
  return kAlgorithms;
}

const Algorithm* find_algorithm(std::string_view name, Collective collective) {
  for (const Algorithm& algorithm : catalogue()) {
    if (algorithm.collective == collective && algorithm.name == name) return &algorithm;
  }
  return nullptr;
}

std::vector<std::string_view> algorithm_names() {
  std::vector<std::string_view> names;
  for (const Algorithm& algorithm : catalogue()) {
    if (std::ranges::count(names, algorithm.name) == 0) names.push_back(algorithm.name);
  }
  return names;
}

void check_algorithm_name(std::string_view name, std::string_view what) {
  const std::vector<std::string_view> names = algorithm_names();
  if (std::ranges::count(names, name) > 0) return;
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(name)),
              fmt::format("give one of {}", fmt::join(names, ", ")));
}

Schedule whole_schedule(const Algorithm& algorithm, std::span<const int> host_of_rank, int root,
                        std::span<const Locality> localities, bool has_boards) {
  has_boards |= algorithm.data_path != DataPath::links;
  Schedule schedule{.name = std::string(algorithm.name),
                    .collective = algorithm.collective,
                    .root = root,
                    .in_place = true,
                    .out_of_place = algorithm.collective != Collective::broadcast,
                    .host_of_rank = {host_of_rank.begin(), host_of_rank.end()}};
  for (int rank = 0; rank < std::ssize(host_of_rank); ++rank) {
    schedule.ranks.push_back(algorithm.generate(
        {algorithm.collective, rank, root, host_of_rank, localities, has_boards}));
  }
  return schedule;
}

}  // namespace ringrun::detail
