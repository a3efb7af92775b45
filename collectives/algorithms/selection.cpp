#include "collectives/algorithms/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/gather_tree.hpp"
#include "collectives/tiles.hpp"

namespace ringrun::detail {
namespace {

using Traits = const CallTraits&;

struct Rule {
  Collective collective;
  std::string_view algorithm;
  bool (*when)(Traits) = [](Traits) { return true; };
};

// Below this, latency dominates the time of a message; above it, bandwidth does.
constexpr std::uint64_t kLatencyBytes = 32 * kKiB;
// From this size on, a copy costs much more than exchanging the addresses of the buffers.
constexpr std::uint64_t kMappedBytes = 16 * kKiB;

bool is_short(Traits call) { return call.bytes <= kLatencyBytes; }
bool has_short_blocks(Traits call) { return call.bytes / call.ranks <= kLatencyBytes; }
bool has_hierarchy(Traits call) { return call.hosts > 1 && call.hosts < call.ranks; }
bool repays_mapping(Traits call) {
  return call.bytes >= kMappedBytes * (call.oversubscribed ? 4 : 1);
}

// One shot reads the message ranks - 1 times and slicing reads it twice, but slicing makes the
// ranks synchronize twice, which costs most when they share a core.
bool suits_one_shot_among(int ranks, Traits call) {
  return call.bytes * (ranks - 2) <= (call.oversubscribed ? 32 : 4) * kKiB || ranks == 1;
}
bool suits_one_shot(Traits call) { return suits_one_shot_among(call.ranks, call); }

// Slicing makes every rank wait for all others, which programs do not expect of a short reduce.
bool must_run_ahead(Traits call) { return call.bytes <= 4 * kKiB; }

std::uint64_t block_bytes(Traits call) {
  return call.bytes / most_blocks(call.collective, call.ranks);
}
bool has_tiny_blocks(Traits call) { return block_bytes(call) <= algorithms::kTreeBlockBytes; }
bool suits_gather_tree(Traits call) { return call.ranks > 8 && has_tiny_blocks(call); }
// A relay that serves other hosts than its own makes their blocks cross the network twice.
bool suits_relays(Traits call) {
  const std::int64_t most = call.most_host_ranks;
  const bool has_relay_in_each_host = most * call.hosts == call.ranks && most >= call.hosts;
  return call.ranks > 64 && (has_short_blocks(call) || has_relay_in_each_host);
}
// With fewer ranks, comparing the counts would cost about as much as the empty frames.
bool suits_sparse(Traits call) {
  return call.uneven && call.ranks > (has_root(call.collective) ? 16 : 8);
}
bool suits_gathered(Traits call) { return call.ranks > 2 && has_tiny_blocks(call); }
bool suits_bruck(Traits call) { return call.ranks >= 8 && call.bytes / call.ranks <= 512; }

// Whether every rank may talk to every other.
bool is_small_job(Traits call) { return call.ranks <= 32; }

// Compares it with a chain by how often the message passes the link of the busiest host.
bool suits_ordered(Traits call) {
  if (!is_small_job(call)) return false;
  if (call.hosts == 1 || call.ranks == 2 || (call.ranks <= 8 && is_short(call))) return true;
  const double others = call.ranks - double(call.ranks) / call.hosts;
  const double partials = call.partial_width * call.runs_of_a_host;
  const double results = call.hosts > 2 ? 1 : 0;  // between two hosts they go the other way
  if (call.collective == Collective::all_reduce)
    return 2 * others / call.hosts < partials + results;
  if (call.collective == Collective::reduce) return others < partials + results;
  return others / call.hosts < partials + results * call.partial_width / call.hosts;
}

// Reading every rank's flag takes less than the further steps of a tree with up to twice the
// fan-in, and also where ranks share CPUs, since each step then waits for the scheduler.
bool is_big_host(Traits call) {
  return call.data_path >= DataPath::board && call.ranks > 2 * kHostFanIn && !call.oversubscribed;
}
bool has_levels(Traits call) { return is_big_host(call) || has_hierarchy(call); }

// Passing blocks on in bundles copies them again. Within a host that pays while a block is shorter
// than the cache line that it would take alone. Between hosts it saves messages, as long as one
// tile holds all `copies` of `bytes` that a rank posts, even when its length is rounded down by
// half.
bool suits_bundles(Traits call, std::uint64_t bytes, int copies) {
  if (is_big_host(call)) return block_bytes(call) < 64;
  return has_hierarchy(call) && 2 * bytes * copies <= board_bank_bytes(call.most_host_ranks);
}
bool suits_leaders(Traits call) { return suits_bundles(call, call.bytes, 2); }
bool suits_leader_tree(Traits call) {
  return has_tiny_blocks(call) && suits_bundles(call, block_bytes(call) * call.most_host_ranks, 2);
}
// The ranks of a row divide the messages to the other hosts, of which Bruck's would send log n.
// Besides its input, a rank posts a row's blocks for each host, and a few rows more.
bool suits_grid(Traits call) {
  const int most = call.most_host_ranks;
  const bool has_one_row = most <= kHostFanIn;
  const int senders = has_one_row ? call.ranks / call.hosts : 1;
  const std::uint64_t rows = call.hosts + (has_one_row ? most : 3);
  return call.hosts <= 16 * senders &&
         suits_bundles(call, call.bytes + block_bytes(call) * rows * most, 1);
}
// A tree groups the operands anew, which an operator that does not commute might show.
bool suits_scan_tree(Traits call) {
  return has_levels(call) && is_short(call) && call.order == ReductionOrder::any;
}

// So few ranks always fit the boards, where a pipeline has three steps and not one for each rank.
bool is_tiny_cluster(Traits call) {
  return has_hierarchy(call) && call.ranks <= 14 && call.most_host_ranks <= kHostFanIn;
}

// For each collective, the first rule that holds and whose algorithm applies is taken.
constexpr Rule kRules[] = {
    {Collective::all_reduce, "direct", repays_mapping},
    {Collective::all_reduce, "hierarchical_doubling",
     [](Traits call) { return is_big_host(call) && suits_one_shot_among(kHostFanIn, call); }},
    {Collective::all_reduce, "hierarchical", is_big_host},
    {Collective::all_reduce, "one_shot", suits_one_shot},
    {Collective::all_reduce, "sliced"},
    {Collective::all_reduce, "hierarchical_doubling",
     [](Traits call) { return has_hierarchy(call) && is_short(call); }},
    {Collective::all_reduce, "hierarchical", has_hierarchy},
    // With two ranks, doubling moves no more bytes than a ring, and takes one step.
    {Collective::all_reduce, "recursive_doubling",
     [](Traits call) { return is_short(call) || (call.ranks == 2 && call.bytes <= 256 * kKiB); }},
    {Collective::all_reduce, "halving_doubling",
     [](Traits call) { return call.ranks >= 4 && has_short_blocks(call); }},
    {Collective::all_reduce, "ring"},
    {Collective::all_reduce, "gathered", suits_gathered},
    {Collective::all_reduce, "ordered", suits_ordered},
    {Collective::all_reduce, "chain"},
    {Collective::all_reduce, "gathered"},

    {Collective::reduce_scatter, "direct", repays_mapping},
    {Collective::reduce_scatter, "hierarchical", is_big_host},
    {Collective::reduce_scatter, "one_shot"},
    {Collective::reduce_scatter, "hierarchical_doubling", suits_leaders},
    {Collective::reduce_scatter, "hierarchical", is_tiny_cluster},
    {Collective::reduce_scatter, "pairwise",
     [](Traits call) { return has_short_blocks(call) && call.ranks <= 32; }},
    {Collective::reduce_scatter, "hierarchical", has_hierarchy},
    {Collective::reduce_scatter, "ring"},
    {Collective::reduce_scatter, "gathered", suits_bruck},
    {Collective::reduce_scatter, "ordered", suits_ordered},
    {Collective::reduce_scatter, "chain"},
    {Collective::reduce_scatter, "ordered"},

    {Collective::all_gather, "direct", repays_mapping},
    {Collective::all_gather, "hierarchical_doubling", suits_leaders},
    {Collective::all_gather, "one_shot"},
    {Collective::all_gather, "hierarchical", is_tiny_cluster},
    {Collective::all_gather, "bruck",
     [](Traits call) { return call.ranks >= 4 && call.bytes <= 4 * kLatencyBytes; }},
    {Collective::all_gather, "hierarchical", has_hierarchy},
    {Collective::all_gather, "ring"},

    {Collective::broadcast, "direct", repays_mapping},
    {Collective::broadcast, "hierarchical_tree",
     [](Traits call) { return is_big_host(call) || (has_hierarchy(call) && is_short(call)); }},
    {Collective::broadcast, "hierarchical", has_hierarchy},
    {Collective::broadcast, "one_shot"},
    {Collective::broadcast, "tree", is_short},
    {Collective::broadcast, "scatter_gather",
     [](Traits call) { return call.hosts == call.ranks && has_short_blocks(call); }},
    {Collective::broadcast, "ring"},

    {Collective::reduce, "hierarchical_tree",
     [](Traits call) { return is_big_host(call) && must_run_ahead(call); }},
    {Collective::reduce, "hierarchical_tree",
     [](Traits call) { return has_hierarchy(call) && call.bytes / call.hosts <= kLatencyBytes; }},
    {Collective::reduce, "hierarchical", has_levels},
    {Collective::reduce, "one_shot", suits_one_shot},
    {Collective::reduce, "one_shot", must_run_ahead},
    {Collective::reduce, "sliced"},
    {Collective::reduce, "tree", has_short_blocks},
    {Collective::reduce, "ring"},
    {Collective::reduce, "gathered", suits_gathered},
    {Collective::reduce, "ordered", suits_ordered},
    {Collective::reduce, "chain"},
    {Collective::reduce, "gathered"},

    {Collective::gather, "hierarchical_tree", suits_leader_tree},
    {Collective::gather, "one_shot"},
    {Collective::gather, "tree", suits_gather_tree},
    {Collective::gather, kSparse, suits_sparse},
    {Collective::gather, "relayed", suits_relays},
    {Collective::gather, "linear"},
    {Collective::scatter, "hierarchical_tree", suits_leader_tree},
    {Collective::scatter, "one_shot"},
    {Collective::scatter, "tree", suits_gather_tree},
    {Collective::scatter, kSparse, suits_sparse},
    {Collective::scatter, "relayed", suits_relays},
    {Collective::scatter, "linear"},

    {Collective::all_to_all, "hierarchical_grid", suits_grid},
    {Collective::all_to_all, "one_shot"},
    {Collective::all_to_all, "bruck", suits_bruck},
    {Collective::all_to_all, kSparse, suits_sparse},
    {Collective::all_to_all, "pairwise"},

    {Collective::barrier, "hierarchical_doubling", has_levels},
    {Collective::barrier, "one_shot"},
    {Collective::barrier, "recursive_doubling"},

    {Collective::scan, "hierarchical_tree", suits_scan_tree},
    {Collective::scan, "one_shot", suits_one_shot},
    {Collective::scan, "recursive_doubling", is_short},
    {Collective::scan, "gathered", suits_gathered},
    {Collective::scan, "ring"},
    {Collective::scan, "one_shot"},
    {Collective::scan, "ordered", is_small_job},
    {Collective::scan, "gathered"},
    {Collective::exclusive_scan, "hierarchical_tree", suits_scan_tree},
    {Collective::exclusive_scan, "one_shot", suits_one_shot},
    {Collective::exclusive_scan, "recursive_doubling", is_short},
    {Collective::exclusive_scan, "gathered", suits_gathered},
    {Collective::exclusive_scan, "ring"},
    {Collective::exclusive_scan, "one_shot"},
    {Collective::exclusive_scan, "ordered", is_small_job},
    {Collective::exclusive_scan, "gathered"},
};

std::string_view obstacle_to(const Algorithm* algorithm, Traits call) {
  if (algorithm == nullptr || algorithm->collective != call.collective) {
    return "has no form for that collective";
  }
  if (algorithm->data_path > call.data_path) {
    return "needs ranks that share memory, and elements that fit the board";
  }
  if (algorithm->order < call.order) {
    return call.order > ReductionOrder::rank_order ? "is not reproducible"
                                                   : "does not keep rank order";
  }
  return call.uneven && !algorithm->uneven ? "needs blocks of one size" : "";
}

const Algorithm* usable(std::string_view name, Traits call) {
  const Algorithm* algorithm = find_algorithm(name, call.collective);
  return algorithm != nullptr && applies(*algorithm, call) ? algorithm : nullptr;
}

const Algorithm* from_table(Traits call) {
  for (const Rule& rule : kRules) {
    if (rule.collective != call.collective || !rule.when(call)) continue;
    if (const Algorithm* algorithm = usable(rule.algorithm, call)) return algorithm;
  }
  return nullptr;
}

}  // namespace

int most_runs_of_a_host(std::span<const int> host_of_rank) {
  std::vector<int> runs(std::ranges::max(host_of_rank) + 1);
  for (std::size_t rank = 0; rank < host_of_rank.size(); ++rank) {
    if (rank == 0 || host_of_rank[rank] != host_of_rank[rank - 1]) ++runs[host_of_rank[rank]];
  }
  return std::ranges::max(runs);
}

int most_ranks_of_a_host(std::span<const int> host_of_rank, int hosts) {
  std::vector<int> ranks_of_host(hosts);
  for (const int host : host_of_rank) ++ranks_of_host[host];
  return std::ranges::max(ranks_of_host);
}

bool applies(const Algorithm& algorithm, const CallTraits& traits) {
  return obstacle_to(&algorithm, traits).empty();
}

std::string_view why_not_usable(std::string_view name, const CallTraits& traits) {
  return obstacle_to(find_algorithm(name, traits.collective), traits);
}

const Algorithm& select_algorithm(const CallTraits& traits, std::string_view forced,
                                  std::span<const TuningRule> tuned) {
  if (const Algorithm* algorithm = usable(forced, traits)) return *algorithm;
  const Algorithm* built_in = from_table(traits);
  if (built_in == nullptr) {
    throw Error(Fault::internal, fmt::format("no algorithm runs {}", name_of(traits.collective)));
  }
  // Tuning measures ordinary buffers, so its rules do not override the direct algorithm.
  if (built_in->data_path == DataPath::mapped_buffers) return *built_in;
  for (const TuningRule& rule : tuned) {
    if (!rule.covers(traits.collective, traits.bytes) || rule.ranks != traits.ranks ||
        rule.hosts != traits.hosts) {
      continue;
    }
    if (const Algorithm* algorithm = usable(rule.algorithm, traits)) return *algorithm;
  }
  return *built_in;
}

}  // namespace ringrun::detail
