#include "collectives/synthesis/synthesizer.hpp"

#include <fmt/format.h>

#include <deque>
#include <utility>

#include "base/error.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/synthesis/bounds.hpp"
#include "collectives/synthesis/contest.hpp"
#include "collectives/synthesis/lowering.hpp"
#include "collectives/synthesis/narrowing.hpp"
#include "collectives/synthesis/partition.hpp"
#include "collectives/synthesis/refinement.hpp"
#include "collectives/synthesis/rings.hpp"
#include "collectives/synthesis/traffic.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr std::int64_t kMostSends = 600'000;  // for the sake of more chunks; each is two steps
constexpr std::int64_t kSimulatedMessages = 20'000'000;  // for all finalists
constexpr double kMostGatheredBytes = 8 << 20;
constexpr std::size_t kFinalists = 6;
// How many channels a rank may use each way, beside a lane for copies: the fewest; what fits in
// 64, 128 and 216 thread blocks, which are the executors' limits; and any number.
constexpr std::array kChannelLimits{1, 31, 63, 107, std::numeric_limits<int>::max()};
constexpr int kMostExtraHops = 3;  // for the sake of fewer peers
// With more ranks, a schedule without symmetry is simulated only if it may well win.
constexpr int kFewRanks = 64;
// Later candidates are no simpler, so one must be better by more than this to replace the best.
constexpr double kWorthChanging = 0.002;
constexpr double kGoodEnough = 1.005;  // times the lower bound

class Synthesizer {
 public:
  Synthesizer(const Network& network, const SynthesisRequest& request)
      : network_(network),
        request_(request),
        collective_(request.collective),
        ranks_(network.ranks()),
        block_bytes_(block_bytes(request, ranks_)),
        share_bytes_(collective_ == Collective::all_reduce ? block_bytes_ / ranks_ : block_bytes_),
        budget_(request.time_limit_seconds),
        unreplicated_(no_replication(network.topology())),
        contest_(network, request, result_) {
    if (reduces(collective_) && !is_two_way(network.topology())) {
      reversed_.emplace(reversed(network.topology()));
    }
  }

  Synthesis run() {
    request_.show("finding symmetries", 0, 0);
    const Symmetry symmetry = find_symmetry(network_.topology());
    result_.counts.log10_symmetries = symmetry.log10_order;
    result_.counts.rank_orbits = int(set_sizes(symmetry.orbits.of_rank).size());
    request_.show("finding the lower bound", 0, 0);
    result_.lower_bound_us = lower_bound_us(network_.topology(), symmetry.orbits, collective_,
                                            request_.root, block_bytes_);
    if (ranks_ > 1) {
      // A broadcast has a single root, so its trees cannot be replicated.
      try_forests(collective_ == Collective::broadcast ? unreplicated_ : symmetry.replication);
      try_gathering_all(symmetry.replication);
      try_ring();
    }
    try_built_ins();
    request_.show("verifying", 0, 0);
    contest_.finish();
    result_.cut_short = budget_.cut_short();
    return std::move(result_);
  }

 private:
  // What a collective reduces and spreads. On one-way links it reduces on the reversed network.
  struct Phases {
    std::deque<Quotient> quotients;
    std::optional<Demand> spreading;
    std::optional<Demand> reduction;
  };

  void set_up(Phases& phases, const Replication& replication) const {
    const auto demand_on = [&](const Quotient& quotient) {
      return Demand{quotient,
                    collective_ == Collective::broadcast ? std::vector{request_.root}
                                                         : quotient.representatives(),
                    collective_ == Collective::all_to_all};
    };
    const Quotient& forward = phases.quotients.emplace_back(network_, replication, share_bytes_);
    if (collective_ != Collective::reduce_scatter) phases.spreading.emplace(demand_on(forward));
    if (!reduces(collective_)) return;
    phases.reduction.emplace(
        demand_on(reversed_ ? phases.quotients.emplace_back(*reversed_, replication, share_bytes_)
                            : forward));
  }

  std::vector<Candidate> search(const Demand& demand) {
    const int phase_count = collective_ == Collective::all_reduce ? 2 : 1;
    const std::int64_t most_sends = kMostSends / phase_count;
    const double good_enough_us = kGoodEnough * result_.lower_bound_us / phase_count;
    std::vector<Candidate> candidates =
        search_forests({demand, share_bytes_, most_sends, good_enough_us, request_.show}, budget_,
                       result_.counts.sketches);
    result_.counts.forests += int(candidates.size());
    const std::size_t refined =
        demand.personalized ? 0 : std::min(candidates.size(), 2 * kFinalists);
    for (std::size_t index = 0; index < refined; ++index) {
      request_.show("solving sub-demands", double(index), double(refined));
      Forest forest = candidates[index].forest;
      if (!refiner_.refine(demand, forest, budget_)) continue;
      Candidate solved = estimate(demand, std::move(forest), share_bytes_);
      if (solved.estimate_us < candidates[index].estimate_us) candidates[index] = std::move(solved);
    }
    result_.counts.sub_demands = refiner_.sub_demands();
    result_.counts.sub_demand_classes = refiner_.classes();
    rank_candidates(candidates);
    return candidates;
  }

  void try_forests(const Replication& replication) {
    result_.counts.replicas = int(replication.elements.size());
    Phases phases;
    set_up(phases, replication);
    const std::vector<Candidate> candidates =
        search(phases.spreading ? *phases.spreading : *phases.reduction);
    const bool two_searches = phases.spreading && reversed_;
    const std::vector<Candidate> reductions =
        two_searches ? search(*phases.reduction) : std::vector<Candidate>{};

    std::size_t finalists = 0;
    for (const Candidate& candidate : candidates) {
      if (has_searched_enough() || (contest_.has_winner() && finalists >= kFinalists)) break;
      const auto partner =
          std::ranges::find(reductions, candidate.forest.chunks,
                            [](const Candidate& each) { return each.forest.chunks; });
      if (two_searches && partner == reductions.end()) continue;
      request_.show("simulating", double(finalists++), kFinalists);
      const Forest& reduction = two_searches ? partner->forest : candidate.forest;
      evaluate_forests(phases, candidate.forest, reduction, contest_.to_beat_us());
      if (finalists == 1) try_fewer_peers(phases, candidate.forest, reduction);
    }
  }

  void try_fewer_peers(const Phases& phases, const Forest& spreading, const Forest& reduction) {
    if (collective_ == Collective::all_to_all) return;
    for (int hops = 1; hops <= kMostExtraHops; ++hops) {
      if (contest_.winner_fits_all() || has_searched_enough()) return;
      const auto narrowed = [hops](const std::optional<Demand>& demand, const Forest& forest) {
        return demand ? with_fewer_peers(*demand, forest, hops) : forest;
      };
      evaluate_forests(phases, narrowed(phases.spreading, spreading),
                       narrowed(phases.reduction, reduction), contest_.to_beat_us());
    }
  }

  bool has_searched_enough() {
    return contest_.has_winner() &&
           (contest_.to_beat_us() <= kGoodEnough * result_.lower_bound_us ||
            contest_.simulated_messages() > kSimulatedMessages || budget_.out_of_time());
  }

  // Returns the best time of those simulated.
  std::optional<double> evaluate_forests(const Phases& phases, const Forest& spreading,
                                         const Forest& reduction, double give_up_us) {
    std::int64_t sends = 0;
    if (phases.spreading) sends += count_sends(*phases.spreading, spreading);
    if (phases.reduction) sends += count_sends(*phases.reduction, reduction);
    if (!is_writable(2 * sends)) return std::nullopt;

    const Tiling tiling = tile_chunk(share_bytes_ / spreading.chunks);
    std::optional<Timetable> out;
    std::optional<Timetable> in;
    if (phases.spreading) out = make_timetable(*phases.spreading, spreading, tiling.tile_bytes);
    if (phases.reduction) in = make_timetable(*phases.reduction, reduction, tiling.tile_bytes);
    return evaluate({collective_, phases.quotients[0].replication(), in ? &*in : nullptr,
                     out ? &*out : nullptr},
                    spreading.method, give_up_us);
  }

  // Likewise, with more and more channels.
  std::optional<double> evaluate(const Lowering& lowering, const char* method, double give_up_us) {
    int hops = 0;
    for (const Timetable* table : {lowering.reduction, lowering.spreading}) {
      if (table != nullptr) hops += table->depth;
    }
    const std::vector<Transfer> transfers = list_transfers(lowering);
    std::optional<double> best_us;
    std::size_t channels = 0;
    for (const int limit : kChannelLimits) {
      const ChannelPlan plan = plan_channels(transfers, lowering.replication, limit);
      if (std::exchange(channels, plan.channels.size()) == plan.channels.size()) continue;
      Entrant entrant{lower(lowering, plan), lowering.replication, method, hops};
      if (contest_.has_winner()) {
        entrant.handicap = std::max(
            1.0, weigh_chunks(1 + kWorthChanging, entrant.schedule.ranks[0].chunks_per_block) /
                     weigh_chunks(1, result_.schedule.ranks[0].chunks_per_block));
      }
      const std::optional<double> time_us = contest_.enter(std::move(entrant), give_up_us);
      if (!time_us) break;
      best_us = std::min(*time_us, best_us.value_or(*time_us));
      if (*time_us <= kGoodEnough * result_.lower_bound_us) break;
      if (contest_.has_winner() &&
          (contest_.simulated_messages() > kSimulatedMessages || budget_.out_of_time())) {
        break;
      }
    }
    return best_us;
  }

  // What a schedule without symmetry must be able to beat, to be simulated.
  double worth_simulating_us() const {
    return contest_.to_beat_us() / (ranks_ > kFewRanks ? kGoodEnough : 1);
  }

  // A short all-reduce is quickest if each rank gathers all inputs and reduces them itself.
  void try_gathering_all(const Replication& replication) {
    const double ranks_times_block = block_bytes_ * ranks_;
    if (collective_ != Collective::all_reduce || ranks_times_block > kMostGatheredBytes) return;
    const Quotient quotient(network_, replication, block_bytes_);
    const Demand demand{quotient, quotient.representatives()};
    const std::vector<Candidate> candidates = search_forests(
        {demand, block_bytes_, 0, 0, request_.show}, budget_, result_.counts.sketches);
    const Timetable table = make_timetable(demand, candidates[0].forest, block_bytes_);
    evaluate({collective_, replication, nullptr, &table}, "gather and fold", contest_.to_beat_us());
  }

  void try_ring() {
    request_.show("finding the best ring", 0, 0);
    Phases phases;
    set_up(phases, unreplicated_);
    std::vector<int> ring = find_ring(phases.quotients[0]);
    if (ring.empty()) return;
    const Demand& demand = phases.spreading ? *phases.spreading : *phases.reduction;
    const Forest forward = ring_forest(ring, demand.roots);
    if (demand.personalized && count_sends(demand, forward) > kMostSends) {
      // Too long to simulate. Its n^3 / 2 sends keep the busiest link full, which gives the time.
      result_.ring_us = heaviest(forest_loads(demand, forward)) * share_bytes_;
      return;
    }
    if (ranks_ > kFewRanks) {
      result_.ring_us = estimate(demand, forward, share_bytes_).estimate_us *
                        (phases.spreading && phases.reduction ? 2 : 1);
      if (*result_.ring_us > worth_simulating_us()) return;
    }
    std::ranges::reverse(ring);
    result_.ring_us = evaluate_forests(phases, forward, ring_forest(ring, demand.roots),
                                       SimulationOptions{}.give_up_us);
  }

  // The placements to try: a host for each rank, and one for each group that the widest links join.
  std::vector<std::vector<int>> placements() const {
    std::vector<int> apart(ranks_);
    std::iota(apart.begin(), apart.end(), 0);
    std::vector<int> grouped = Quotient(network_, unreplicated_).groups(0);
    const std::size_t groups = set_sizes(grouped).size();
    if (groups == 1 || groups == apart.size()) return {apart};
    return {apart, grouped};
  }

  // The first ranks show most of what rules an algorithm out, long before all are generated.
  bool is_hopeless(const Algorithm& algorithm, std::span<const int> hosts,
                   double give_up_us) const {
    Traffic traffic(network_, unreplicated_);
    for (int rank = 0; rank < std::min(ranks_, kFewRanks); ++rank) {
      const RankSchedule steps =
          algorithm.generate({collective_, rank, request_.root, hosts, {}, false});
      if (!traffic.add(rank, steps) ||
          traffic.busiest_us_per_byte() * block_bytes_ / steps.chunks_per_block > give_up_us) {
        return true;
      }
    }
    return false;
  }

  void try_built_ins() {
    for (const std::vector<int>& hosts : placements()) {
      for (const Algorithm& algorithm : catalogue()) {
        if (algorithm.collective != collective_ || algorithm.data_path != DataPath::links) continue;
        // Its reduce-scatter has n log n steps on each rank, which are too many to simulate.
        if (algorithm.name == "gathered" && ranks_ > kFewRanks) continue;
        request_.show(fmt::format("simulating the built-in {}", algorithm.name), 0, 0);
        const bool ring = algorithm.name == "ring" && result_.ring_us;
        const double give_up_us = ring && ranks_ <= kFewRanks
                                      ? std::max(*result_.ring_us, contest_.to_beat_us())
                                      : worth_simulating_us();
        if (is_hopeless(algorithm, hosts, give_up_us)) continue;
        const std::optional<double> time_us = contest_.enter(
            {to_thread_blocks(whole_schedule(algorithm, hosts, request_.root)), unreplicated_,
             fmt::format("built-in {}", algorithm.name), std::nullopt, 1 + 1e-9},
            give_up_us);
        if (ring && time_us) result_.ring_us = std::min(*result_.ring_us, *time_us);
      }
    }
  }

  const Network& network_;
  const SynthesisRequest& request_;
  Collective collective_;
  int ranks_;
  double block_bytes_;
  double share_bytes_;  // what one root's trees carry
  Budget budget_;
  Replication unreplicated_;
  std::optional<Network> reversed_;  // unless it is the same
  Refiner refiner_;
  Synthesis result_;
  Contest contest_;
};

}  // namespace

double block_bytes(const SynthesisRequest& request, int ranks) {
  return double(request.bytes) / most_blocks(request.collective, ranks);
}

Synthesis synthesize(const Network& network, const SynthesisRequest& request) {
  if (request.root >= network.ranks()) {
    throw Error(Fault::invalid_argument,
                fmt::format("the root is {}, but the topology has {} ranks", request.root,
                            network.ranks()));
  }
  return Synthesizer(network, request).run();
}

}  // namespace ringrun::detail::synthesis
