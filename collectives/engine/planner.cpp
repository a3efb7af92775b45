#include "collectives/engine/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.hpp"
#include "collectives/engine/board_layout.hpp"
#include "collectives/engine/demands.hpp"
#include "collectives/tiles.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostChoices = 512;
constexpr std::size_t kMostSchedules = 64;
// Each has a count for every rank, which a look-up may have to compare.
constexpr std::size_t kMostUnevenChoices = 8;

// Long enough to fill a fast link for a round trip, and short enough to stay in a core's cache.
constexpr std::size_t kLinkTileBytes = 256 * kKiB;
constexpr std::size_t kWideTilesBytes = 2 * kMiB;  // a tile for each rank
// Two ranks have no pipeline of hops to fill, so they take longer tiles: half of an RDMA window, or
// two long TCP frames, of which one travels while the other is reduced.
constexpr std::size_t kPairTileBytes = 512 * kKiB;
constexpr std::size_t kPairTcpFrameBytes = 512 * kKiB;
// Ranks with cores of their own synchronize cheaply, and gain from banks that stay in their caches.
constexpr std::size_t kBoardTileBytes = 64 * kKiB;
constexpr std::size_t kLeastBoardTileBytes = 8 * kKiB;
static_assert(board_bank_bytes(1) == BankPool::kBankBytes);
constexpr std::size_t kLargestPartialSumBytes = 16;  // of an average

// With blocks up to this size, a rank that only sends runs far ahead of one that is busy elsewhere.
constexpr std::size_t kRunAheadBlockBytes = 8 * kKiB;
// What a rank then holds unread on its links, for all its senders together.
constexpr std::size_t kRunAheadWindowBytes = 32 * kMiB;
static_assert(kRunAheadWindowBytes / kFrameChargeBytes <= Overflow::kRounds);
static_assert(BankPool::kBankBytes < Overflow::kBlockBytes);

// A broadcast needs several tiles, so that the readers can copy one while the root writes the next.
// The longer those are, the more of their lines have left the readers' caches when they are reused.
std::size_t board_tile_bytes(const Call& call) {
  if (call.collective != Collective::broadcast) return kBoardTileBytes;
  return std::clamp(std::bit_floor(call.count * call.element_bytes() / Board::kDataBanks),
                    kLeastBoardTileBytes, BankPool::kBankBytes);
}

bool has_room_for_element(const RankSchedule& schedule, const Call& call) {
  return most_board_tile_bytes(schedule, BankPool::kBankBytes) >=
         std::max(call.element_bytes(), kLargestPartialSumBytes);
}

// The counts of a v form, if all ranks know them.
std::span<const std::size_t> public_counts(const Call& call) {
  if (call.uneven == nullptr || call.has_private_counts()) return {};
  return (call.collective == Collective::all_gather ? call.uneven->output : call.uneven->input)
      .counts;
}

// Signed and unsigned integers give the same bits, except where they are compared or divided.
DataType type_to_agree_on(const Reducer& reducer) {
  const auto op = find_named<ReduceOp>(kReduceOpNames, reducer.name);
  if (reducer.type > DataType::u64 || op == ReduceOp::min || op == ReduceOp::max ||
      op == ReduceOp::average)
    return reducer.type;
  return DataType(int(reducer.type) & ~1);  // each unsigned type follows its signed one
}

// With `is_lenient`, the signature leaves out what cannot change the result.
CallFacts facts_of(const Call& call, std::uint64_t method, bool is_lenient) {
  const auto counts = public_counts(call);
  CallFacts facts{
      .collective = call.collective,
      .uneven = call.uneven != nullptr,
      .root = call.root,
      .count = call.uneven == nullptr ? call.count : std::reduce(counts.begin(), counts.end())};
  if (call.reducer != nullptr) {
    facts.type = call.reducer->type;
    facts.op = call.reducer->name;
  }
  const bool counts_elements = !is_lenient || facts.count != 0;
  const DataType type =
      is_lenient && call.reducer != nullptr ? type_to_agree_on(*call.reducer) : facts.type;
  std::uint64_t hash = method;
  if (counts_elements)
    hash = mix(mix(mix_text(hash, facts.op), std::uint64_t(type)), call.element_bytes());
  for (const std::uint64_t value : {std::uint64_t(facts.collective), std::uint64_t(facts.uneven),
                                    std::uint64_t(facts.root), facts.count}) {
    hash = mix(hash, value);
  }
  facts.signature = std::accumulate(counts.begin(), counts.end(), hash, mix);
  return facts;
}

// Makes room for the calls that a rank which only sends may be ahead by.
void allow_running_ahead(Plan& plan, const Call& call, int ranks) {
  const std::size_t block_bytes = call.count * call.element_bytes();
  if (plan.synchronizes || block_bytes > kRunAheadBlockBytes || plan.tiles > 1) return;
  const std::size_t input_bytes = block_bytes * input_blocks(call.collective, ranks);
  if (plan.posts_only_input && call.uneven == nullptr && !call.packs(call.input) &&
      input_bytes <= BankPool::kBankBytes) {
    plan.overflow_bytes = input_bytes;
  } else if (plan.posts_one_copy && call.uneven == nullptr && call.packer == nullptr) {
    const Action& post = *std::ranges::find_if(plan.actions, &Action::opens_round);
    plan.overflow_source = plan.locations[post.first_location];
    plan.overflow_bytes = post.bytes;
  }
  const bool has_one_sender =
      call.collective == Collective::broadcast || call.collective == Collective::scatter;
  plan.least_window_bytes =
      std::max(plan.least_window_bytes, kRunAheadWindowBytes / (has_one_sender ? 1 : ranks - 1));
}

}  // namespace

Planner::Planner(Group& group, const EngineSettings& settings, const Journal& journal)
    : group_(group),
      settings_(settings),
      journal_(journal),
      forced_algorithm_(settings.algorithm),
      tuned_schedules_(settings.tuned_schedules, group.world_ranks, group.rank),
      hosts_(std::ranges::max(group.host_of_rank) + 1),
      runs_of_a_host_(most_runs_of_a_host(group.host_of_rank)),
      most_host_ranks_(most_ranks_of_a_host(group.host_of_rank, hosts_)) {}

void Planner::force_algorithm(std::string_view name) {
  forced_algorithm_ = name;
  latest_ = {};
  choices_.clear();
  uneven_choices_.clear();
}

bool Planner::takes_packer(const Call& call) const {
  return settings_.imported.empty() && !tuned_schedules_.has_one_for(call.collective) &&
         partial_kernels(call, settings_.reproducible) == nullptr;
}

[[gnu::noinline]] const Choice& Planner::look_up(const Call& call) {
  Shape shape = shape_of(call);
  shape.kind |= std::uint64_t(call.packs(call.input)) << 17;
  shape.kind |= std::uint64_t(call.packs(call.output)) << 18;
  if (call.uneven != nullptr) return choose_uneven(call, shape);

  auto found = choices_.find(shape);
  if (found == choices_.end()) {
    if (choices_.size() == kMostChoices) {
      latest_ = {};
      choices_.clear();
    }
    found = choices_.emplace(shape, make_choice(call)).first;
  }
  latest_[std::size_t(call.collective)] = &*found;
  return found->second;
}

const Choice& Planner::choose_uneven(const Call& call, const Shape& shape) {
  const auto known = std::ranges::find_if(uneven_choices_, [&](const UnevenChoice& one) {
    return one.shape == shape && one.blocks == *call.uneven;
  });
  if (known != uneven_choices_.end()) {
    uneven_choices_.splice(uneven_choices_.begin(), uneven_choices_, known);
  } else {
    uneven_choices_.push_front({shape, *call.uneven, make_choice(call)});
    if (uneven_choices_.size() > kMostUnevenChoices) uneven_choices_.pop_back();
  }
  return uneven_choices_.front().choice;
}

const Choice& Planner::choose_for_segment(const Call& sum, const Choice& whole) {
  const UnevenBlocks even;
  const UnevenBlocks& blocks = sum.uneven != nullptr ? *sum.uneven : even;
  const Shape shape = shape_of(sum);
  if (segment_choices_.size() == kMostChoices) segment_choices_.clear();
  UnevenChoice& known = segment_choices_[shape];
  if (known.choice.plan.algorithm == whole.plan.algorithm && known.blocks == blocks) {
    return known.choice;
  }
  Choice choice{.padded_count = sum.count};
  if (whole.imported != nullptr) {
    plan_imported(*whole.imported, sum, choice);
  } else {
    choice.plan = plan_built_in(*find_algorithm(whole.plan.algorithm, sum.collective), sum);
  }
  known = {shape, blocks, std::move(choice)};
  return known.choice;
}

CallTraits Planner::traits_of(const Call& call) const {
  const int ranks = group_.size();
  const auto counts = public_counts(call);
  const std::size_t blocks = most_blocks(call.collective, ranks);
  const std::size_t count =
      call.uneven == nullptr ? call.count * blocks : std::reduce(counts.begin(), counts.end());
  CallTraits traits{call.collective, count * call.element_bytes(), ranks,
                    hosts_,          settings_.oversubscribed,     call.uneven != nullptr};
  traits.most_host_ranks = most_host_ranks_;

  const Algorithm* forced = find_algorithm(forced_algorithm_, call.collective);
  const bool wants_board =
      !settings_.prefers_links || (forced != nullptr && forced->data_path != DataPath::links);
  if (group_.has_boards && wants_board)
    traits.data_path = hosts_ == 1 ? DataPath::board : DataPath::host_boards;

  traits.runs_of_a_host = runs_of_a_host_;
  demand_order(call, settings_.reproducible, traits);
  return traits;
}

// Leaves the boards out of `traits` if the first choice has no room there for an element.
const Algorithm& Planner::select_fitting(CallTraits& traits, const Call& call,
                                         std::string_view forced,
                                         std::span<const TuningRule> tuned) {
  const Algorithm& algorithm = select_algorithm(traits, forced, tuned);
  if (algorithm.data_path == DataPath::links ||
      has_room_for_element(schedule_of(algorithm, call), call))
    return algorithm;
  traits.data_path = DataPath::links;
  return select_algorithm(traits, forced, tuned);
}

Choice Planner::make_choice(const Call& call) {
  CallTraits traits = traits_of(call);
  Choice choice{.padded_count = call.count,
                .partial_kernels = partial_kernels(call, settings_.reproducible)};
  const LoadedSchedule* imported = nearest_imported(traits);
  const std::string refusal = imported != nullptr ? why_not_imported(*imported, call, traits) : "";
  if (imported != nullptr && refusal.empty()) {
    plan_imported(*imported, call, choice);
  } else if (const LoadedSchedule* tuned =
                 tuned_schedules_.choose(call, traits, forced_algorithm_, settings_.tuning)) {
    plan_imported(*tuned, call, choice);
  } else {
    choice.plan =
        plan_built_in(select_fitting(traits, call, forced_algorithm_, settings_.tuning), call);
    // Between two hosts the results go the other way, beside the partial ones, and cost no time.
    choice.broadcasts_results = call.collective == Collective::all_reduce &&
                                choice.plan.algorithm == "chain" && traits.partial_width > 1 &&
                                hosts_ > 2;
    if (traits.data_path == DataPath::board) {
      traits.data_path = DataPath::mapped_buffers;
      const Algorithm& best = select_algorithm(traits, forced_algorithm_, settings_.tuning);
      if (best.data_path == DataPath::mapped_buffers)
        choice.mapped_plan = plan_built_in(best, call);
    }
    if (!choice.mapped_plan) choice.short_plan = ShortPlan::of(choice.plan);
    warn_of_unused_algorithm(call.collective, why_not_usable(forced_algorithm_, traits));
  }
  if (!refusal.empty() && imported->collective == call.collective &&
      imported->ranks == traits.ranks) {
    warn("--schedule", call.collective, refusal);
  }
  if (settings_.log_choice && group_.rank == 0) log_choice(traits, choice, refusal);
  return choice;
}

// The schedule for this call, or else the one that best explains why there is none.
const LoadedSchedule* Planner::nearest_imported(const CallTraits& traits) const {
  const auto nearest =
      std::ranges::max_element(settings_.imported, {}, [&traits](const LoadedSchedule& one) {
        return std::pair(one.collective == traits.collective, one.ranks == traits.ranks);
      });
  return nearest == settings_.imported.end() ? nullptr : &*nearest;
}

void Planner::plan_imported(const LoadedSchedule& imported, const Call& call, Choice& choice) {
  const RankSchedule own = imported.steps_of(group_.rank);
  Call padded = call;
  if (!imported.facts.uneven_chunks) padded.count = round_up(call.count, own.chunks_per_block);
  choice.plan = make_plan(own, padded, group_, imported.tile_bytes);
  choice.plan.facts = facts_of(call, imported.digest, journal_.uses_mpi_names());
  choice.plan.algorithm = kScheduleAlgorithm;
  choice.plan.synchronizes = needs_every_rank(call.collective) || group_.size() == 1;
  allow_running_ahead(choice.plan, call, group_.size());
  choice.plan.needs_averager = partial_kernels(call, false) != nullptr;
  choice.imported = &imported;
  choice.padded_count = padded.count;
}

// An algorithm that can do without boards uses them where they suit the call.
const RankSchedule& Planner::schedule_of(const Algorithm& algorithm, const Call& call) {
  const auto generated = [&](bool has_boards) -> const RankSchedule& {
    if (schedules_.size() == kMostSchedules) schedules_.clear();
    const auto [entry, is_new] = schedules_.try_emplace({&algorithm, call.root, has_boards});
    if (is_new) {
      entry->second = algorithm.generate({call.collective, group_.rank, call.root,
                                          group_.host_of_rank, group_.localities, has_boards});
    }
    return entry->second;
  };
  if (algorithm.data_path != DataPath::links) return generated(true);
  return generated(group_.has_boards && !settings_.prefers_links &&
                   has_room_for_element(generated(true), call));
}

Plan Planner::plan_built_in(const Algorithm& algorithm, const Call& call) {
  const RankSchedule& schedule = schedule_of(algorithm, call);
  const bool is_pair = group_.size() == 2;
  const bool is_tcp_pair = is_pair && settings_.is_over_tcp(group_.world_ranks[1 - group_.rank]);
  const bool uses_boards = schedule.board_slots > 0;
  std::size_t tile_bytes = kLinkTileBytes;
  if (algorithm.data_path == DataPath::mapped_buffers) {
    tile_bytes = SIZE_MAX;
  } else if (uses_boards && hosts_ == 1) {
    if (!settings_.oversubscribed) tile_bytes = board_tile_bytes(call);
  } else if (is_pair) {
    tile_bytes = is_tcp_pair ? 2 * kPairTcpFrameBytes : kPairTileBytes;
  } else if (algorithm.wide) {
    tile_bytes = std::clamp(kWideTilesBytes / group_.size(), kLeastLinkTileBytes, kLinkTileBytes);
  }
  // A tile has at least one element, which may then take more of the bank.
  if (uses_boards && algorithm.data_path != DataPath::mapped_buffers)
    tile_bytes =
        std::min(tile_bytes, most_board_tile_bytes(schedule, board_bank_bytes(most_host_ranks_)));
  const bool is_exchange =
      is_pair && algorithm.name == "one_shot" && needs_every_rank(call.collective);
  const bool is_sparse = algorithm.name == kSparse && call.has_private_counts();
  Plan plan = is_sparse ? make_plan(direct_steps(schedule, call), call, group_, tile_bytes)
                        : make_plan(schedule, call, group_, tile_bytes, is_exchange);
  if (is_tcp_pair) plan.long_frame_bytes = kPairTcpFrameBytes;
  plan.facts = facts_of(call, mix_text(0, algorithm.name), journal_.uses_mpi_names());
  plan.algorithm = algorithm.name;
  plan.is_sparse = is_sparse;
  // With two ranks, every reducing step sees the data of both.
  plan.needs_averager = partial_kernels(call, settings_.reproducible) != nullptr &&
                        algorithm.order != ReductionOrder::one_pass && group_.size() > 2 &&
                        plan.facts.count != 0;
  plan.synchronizes = needs_every_rank(call.collective) || group_.size() == 1;
  allow_running_ahead(plan, call, group_.size());
  return plan;
}

const Plan& Planner::inner_plan(const Call& call) {
  const Shape shape = shape_of(call);
  if (const auto known = inner_plans_.find(shape); known != inner_plans_.end())
    return known->second;
  if (inner_plans_.size() == kMostChoices) inner_plans_.clear();
  CallTraits traits = traits_of(call);
  return inner_plans_[shape] = plan_built_in(select_fitting(traits, call, {}, {}), call);
}

const Plan& Planner::exchange_of_heap_addresses() {
  // With a data bank, a pair would exchange banks here, which a rank that refuses does not do.
  static_assert(2 * sizeof(HeapAddress) <= Board::kInlineBytes);
  const Call call{.collective = Collective::all_gather, .count = 2 * sizeof(HeapAddress)};
  if (!exchange_) exchange_ = plan_built_in(*find_algorithm("one_shot", call.collective), call);
  return *exchange_;
}

// It waits for nobody that the call itself would not wait for, so a broadcast's root goes on.
const Plan& Planner::refusal_of_heap_addresses(const Call& call) {
  using namespace algorithms;
  // A short broadcast's root reads no post, so its readers must be the ones to see a mismatch.
  const int awaited = has_root(call.collective) ? call.root : group_.rank;
  if (refusal_ && refusal_->first == awaited) return refusal_->second;
  Lane lane{{{input()}, {slot(group_.rank)}}};
  if (awaited != group_.rank) lane.push_back({{slot(awaited)}, {}, 0});
  const Call post{.collective = Collective::all_gather, .count = 2 * sizeof(HeapAddress)};
  Plan plan = make_plan({.board_slots = 1, .lanes = {lane}}, post, group_, SIZE_MAX);
  plan.synchronizes = false;
  return refusal_.emplace(awaited, std::move(plan)).second;
}

[[gnu::noinline]] void Planner::note_unmapped_buffers(const Call& call) {
  if (forced_algorithm_.empty() || call.count == 0) return;
  const Algorithm* forced = find_algorithm(forced_algorithm_, call.collective);
  if (forced == nullptr || forced->data_path != DataPath::mapped_buffers) return;
  warn_of_unused_algorithm(
      call.collective, "needs every rank's buffers to come from ringrun_alloc or MPI_Alloc_mem");
}

void Planner::warn_of_unused_algorithm(Collective collective, std::string_view reason) const {
  if (!forced_algorithm_.empty() && !reason.empty())
    warn("--algorithm " + forced_algorithm_, collective, reason);
}

// A communicator of one rank only copies, whatever the algorithm, so it gets no warning.
void Planner::warn(const std::string& option, Collective collective,
                   std::string_view reason) const {
  if (!settings_.warn || group_.rank != 0 || group_.size() == 1) return;
  settings_.warn(
      fmt::format("{} cannot serve a call of {}, since it {}; another algorithm runs such calls",
                  option, name_of(collective), reason));
}

void Planner::log_choice(const CallTraits& traits, const Choice& choice,
                         const std::string& remark) {
  std::string text(choice.plan.algorithm);
  if (choice.mapped_plan) text += ", or direct on the library's buffers";
  if (!remark.empty() && choice.imported == nullptr)
    text += fmt::format(" (built in: the schedule {})", remark);
  std::string& logged = logged_[{traits.collective, std::bit_width(traits.bytes)}];
  if (std::exchange(logged, text) == text) return;
  settings_.log_choice(fmt::format("{} of {} on {} ranks uses {}", name_of(traits.collective),
                                   format_bytes(traits.bytes), traits.ranks, text));
}

}  // namespace ringrun::detail
