#include "collectives/engine/plan.hpp"

#include <algorithm>

#include "collectives/engine/board_layout.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kCacheLineBytes = 64;
constexpr std::size_t kLargestFramedElementBytes = 1024;  // every link's frames hold this much

struct Chunk {
  std::ptrdiff_t offset_bytes = 0;
  std::size_t bytes = 0;
};

bool is_buffer(Place place) { return is_input(place) || is_output(place); }

// A link may send without a copy from the only source, or else from the first sink in memory.
bool sends_from_board(const Step& step) {
  if (step.sources.size() == 1 && step.sources.front().place != Place::link)
    return uses_board(step.sources.front().place);
  const auto sink = std::ranges::find_if(
      step.sinks, [](const Operand& operand) { return operand.place != Place::link; });
  return sink != step.sinks.end() && uses_board(sink->place);
}

// For each step of a lane, whether what it sends has yet to be reduced. The receiver's steps are
// not known here, so this guesses from the sender's. A wrong answer only costs a copy.
std::vector<bool> find_partial_results(Collective collective, const Lane& lane) {
  std::vector<bool> partial(lane.size(), reduces(collective));
  if (collective != Collective::all_reduce) return partial;
  for (std::size_t index = lane.size(); index-- > 0;) {
    const std::vector<Operand>& sources = lane[index].sources;
    partial[index] = sources.size() == 1 && is_input(sources[0].place);
    if (sources.size() > 1) break;  // the last reduction
  }
  return partial;
}

// Where the chunks of a call's buffers lie.
class BufferLayout {
 public:
  BufferLayout(const Call& call, std::size_t chunks_per_block)
      : call_(call), chunks_per_block_(chunks_per_block) {}

  Chunk chunk(Place place, std::size_t index) const {
    const std::size_t block = index / chunks_per_block_;
    const std::size_t number = index % chunks_per_block_;
    const std::size_t element_bytes = call_.element_bytes();
    std::size_t count = call_.count;
    std::ptrdiff_t block_offset = block * count * element_bytes;
    if (const Blocks* blocks = uneven(place)) {
      count = blocks->counts[block];
      block_offset = blocks->offsets_bytes[block];
    }
    const std::size_t least = count / chunks_per_block_;
    const std::size_t longer = count % chunks_per_block_;
    return {
        block_offset + std::ptrdiff_t((number * least + std::min(number, longer)) * element_bytes),
        (least + (number < longer ? 1 : 0)) * element_bytes};
  }

  std::size_t bytes_of(const Step& step, int position) const {
    for (const auto* operands : {&step.sources, &step.sinks}) {
      for (const Operand& operand : *operands) {
        if (is_buffer(operand.place)) return chunk(operand.place, operand.index + position).bytes;
      }
    }
    const Place larger = input_blocks(call_.collective, 2) == 2 ? Place::input : Place::output;
    return chunk(larger, step.sized_like.at(position)).bytes;
  }

  std::size_t largest_chunk_bytes() const {
    std::size_t count = call_.count;
    for (const Place place : {Place::input, Place::output}) {
      if (const Blocks* blocks = uneven(place))
        count = std::max(count, std::ranges::max(blocks->counts));
    }
    return (count + chunks_per_block_ - 1) / chunks_per_block_ * call_.element_bytes();
  }

 private:
  const Blocks* uneven(Place place) const {
    if (call_.uneven == nullptr) return nullptr;
    const Blocks& blocks = is_input(place) ? call_.uneven->input : call_.uneven->output;
    return blocks.counts.empty() ? nullptr : &blocks;
  }

  const Call& call_;
  std::size_t chunks_per_block_;
};

// An action whose lists have not yet been moved into the plan.
struct DraftAction {
  Action action;
  std::vector<Location> sources;
  std::vector<Location> sinks;
  std::vector<SlotFlag> awaited;
  std::vector<SlotFlag> posted;

  // Whether `next` can be merged with this action, because each of its operands follows in memory.
  bool adjoins(const DraftAction& next) const {
    const auto follows = [this](const Location& here, const Location& there) {
      return there.offset_bytes == here.offset_bytes + std::ptrdiff_t(action.bytes);
    };
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (index != action.link_source && !follows(sources[index], next.sources[index]))
        return false;
    }
    return awaited.empty() && posted.empty() && std::ranges::equal(sinks, next.sinks, follows);
  }
};

class PlanBuilder {
 public:
  PlanBuilder(const RankSchedule& schedule, const Call& call, Group& group)
      : schedule_(schedule),
        group_(group),
        collective_(call.collective),
        layout_(call, schedule.chunks_per_block),
        packs_input_(call.packs(call.input)),
        packs_output_(call.packs(call.output)) {
    plan_.element_bytes = call.element_bytes();
    plan_.has_private_counts = call.has_private_counts();
    plan_.uses_board = schedule.board_slots > 0 && group.board != nullptr;
    has_huge_elements_ = plan_.element_bytes > kLargestFramedElementBytes;
    plan_.frame_unit_bytes = has_huge_elements_ ? 1 : plan_.element_bytes;
  }

  Plan build(std::size_t most_tile_bytes, bool may_exchange_banks) {
    choose_tiles(most_tile_bytes);
    if (plan_.uses_board)
      board_.emplace(schedule_, group_, plan_, stride_bytes_, !needs_every_rank(collective_),
                     may_exchange_banks);
    std::vector<std::vector<std::uint32_t>> last_actions;
    for (const Lane& lane : schedule_.lanes) {
      plan_.lane_starts.push_back(plan_.actions.size());
      last_actions.emplace_back();
      first_free_relay_ = scratch_chunks_;
      if (board_) board_->begin_lane();
      const std::vector<bool> partial = find_partial_results(collective_, lane);
      for (std::size_t index = 0; index < lane.size(); ++index) {
        add_step(lane[index], partial[index]);
        last_actions.back().push_back(plan_.actions.size() - 1);
      }
    }
    if (plan_.lane_starts.empty()) plan_.lane_starts.push_back(0);
    plan_.lane_starts.push_back(plan_.actions.size());
    for (Prerequisite& step : plan_.prerequisites) step.index = last_actions[step.lane][step.index];
    std::ranges::sort(plan_.peers);
    plan_.peers.erase(std::unique(plan_.peers.begin(), plan_.peers.end()), plan_.peers.end());
    plan_.scratch_bank_bytes = scratch_chunks_ * stride_bytes_;
    plan_.takes_fast_path =
        plan_.lanes() == 1 && plan_.tiles == 1 && plan_.peers.empty() && !packs();
    return std::move(plan_);
  }

 private:
  bool packs() const { return packs_input_ || packs_output_; }

  void choose_tiles(std::size_t most_tile_bytes) {
    const std::size_t element = plan_.element_bytes;
    const bool fills_lines = kCacheLineBytes % element == 0 && most_tile_bytes >= kCacheLineBytes;
    const std::size_t unit = fills_lines ? kCacheLineBytes : element;
    const std::size_t tile_bytes = std::max(most_tile_bytes / unit, std::size_t{1}) * unit;
    const std::size_t largest_bytes = layout_.largest_chunk_bytes();
    plan_.tiles = largest_bytes <= tile_bytes ? 1 : (largest_bytes - 1) / tile_bytes + 1;
    plan_.tile_bytes = plan_.tiles == 1 ? SIZE_MAX : tile_bytes;  // joined chunks may be longer
    stride_bytes_ = std::min(tile_bytes, largest_bytes);
    scratch_chunks_ =
        schedule_.scratch_chunks + (has_huge_elements_ ? 2 * schedule_.lanes.size() : 0);
    plan_.scratch_banks = schedule_.lanes.size() > 1 && plan_.tiles > 1 ? kTilesInFlight : 1;
  }

  void add_step(const Step& step, bool sends_partial_result) {
    std::vector<DraftAction> drafts;
    std::size_t step_bytes = 0;
    std::size_t longest_bytes = 0;
    const bool may_join_chunks = plan_.tiles == 1 && !has_huge_elements_ && !packs();
    for (int position = 0; position < std::max(step.chunks, 1); ++position) {
      DraftAction draft = draft_chunk(step, position);
      step_bytes += draft.action.bytes;
      longest_bytes = std::max(longest_bytes, draft.action.bytes);
      if (position > 0 && may_join_chunks && drafts.back().adjoins(draft)) {
        drafts.back().action.bytes += draft.action.bytes;
      } else {
        drafts.push_back(std::move(draft));
      }
    }
    // The window holds three messages: one that the reader keeps until it has sent its own, the
    // next one, and the overhead that flow control charges for frames.
    plan_.least_window_bytes = std::max(plan_.least_window_bytes, 3 * stride_bytes_ * step.chunks);

    const std::size_t first_action = plan_.actions.size();
    drafts.front().action.empty_from_bytes = longest_bytes;
    for (DraftAction& draft : drafts) {
      draft.action.step_bytes = step_bytes;
      draft.action.sends_partial_result = sends_partial_result;
      if (has_huge_elements_ && draft.sources.size() > 1) {
        add_through_relays(std::move(draft));
      } else {
        add(std::move(draft));
      }
    }
    plan_.actions[first_action].first_prerequisite = plan_.prerequisites.size();
    plan_.actions[first_action].prerequisites = step.after.size();
    for (const StepRef& earlier : step.after) {
      plan_.prerequisites.push_back({std::uint32_t(earlier.lane), std::uint32_t(earlier.step)});
    }
  }

  DraftAction draft_chunk(const Step& step, int position) {
    DraftAction draft;
    draft.action.bytes = step.chunks == 0 ? 0 : layout_.bytes_of(step, position);
    for (const Operand& source : step.sources) {
      if (source.place == Place::link) {
        draft.action.link_source = draft.sources.size();
        draft.action.from = &stream_to(source);
      }
      draft.sources.push_back(uses_board(source.place) ? board_->read(source, position, step,
                                                                      draft.action, draft.awaited)
                                                       : locate(source, position));
    }
    for (const Operand& sink : step.sinks) {
      if (sink.place == Place::link) {
        draft.action.to = &stream_to(sink);
      } else {
        draft.sinks.push_back(uses_board(sink.place)
                                  ? board_->write(sink, position, draft.action, draft.posted)
                                  : locate(sink, position));
      }
    }
    draft.action.always_builds_frames = draft.action.to != nullptr && sends_from_board(step);
    return draft;
  }

  Stream& stream_to(const Operand& link) {
    Peer& peer = group_.messenger->peer(group_.world_ranks[link.peer]);
    plan_.peers.push_back(&peer);
    return peer.stream(group_.context, link.index);
  }

  Location locate(const Operand& operand, int position) const {
    const std::size_t index = operand.index + position;
    if (operand.place == Place::scratch) return in_scratch(index);
    if (operand.place == Place::link) return {};
    const bool is_own = operand.place == Place::input || operand.place == Place::output;
    const std::uint32_t first = is_own ? kInputBase : kPeerBases + 2 * operand.peer;
    return {first + (is_input(operand.place) ? 0 : 1),
            layout_.chunk(operand.place, index).offset_bytes};
  }

  Location in_scratch(std::size_t index) const {
    return {kScratchBase, std::ptrdiff_t(index * stride_bytes_)};
  }

  // A frame may hold only part of a huge element, so data is received and sent through scratch.
  void add_through_relays(DraftAction reduction) {
    const std::size_t relay = schedule_.scratch_chunks + 2 * (plan_.lane_starts.size() - 1);
    DraftAction receive{reduction.action, {Location{}}, {in_scratch(relay)}};
    DraftAction send{reduction.action, {in_scratch(relay + 1)}};
    if (reduction.action.from != nullptr) {
      receive.action.link_source = 0;
      receive.action.to = nullptr;
      add(receive);
      reduction.sources[reduction.action.link_source] = receive.sinks.front();
    }
    if (reduction.action.to != nullptr) reduction.sinks.push_back(send.sources.front());
    reduction.action.from = reduction.action.to = send.action.from = nullptr;
    reduction.action.link_source = send.action.link_source = Action::kNoLink;
    add(std::move(reduction));
    if (send.action.to != nullptr) add(send);
  }

  // Adds the action, with relays in scratch in place of its operands that are behind the packer.
  void add(DraftAction draft) {
    std::size_t relay = first_free_relay_;
    std::vector<DraftAction> unpackings;
    const auto is_packed = [&](const Location& location) {
      return (location.base == kInputBase && packs_input_) ||
             (location.base == kOutputBase && packs_output_);
    };
    const auto relay_action = [&](Packing packing, const Location& from, const Location& to) {
      return DraftAction{{.bytes = draft.action.bytes, .packing = packing}, {from}, {to}};
    };
    for (std::size_t index = 0; index < draft.sources.size(); ++index) {
      Location& source = draft.sources[index];
      if (index == draft.action.link_source || !is_packed(source)) continue;
      append(relay_action(Packing::packs, source, in_scratch(relay)));
      source = in_scratch(relay++);
    }
    for (Location& sink : draft.sinks) {
      if (!is_packed(sink)) continue;
      unpackings.push_back(relay_action(Packing::unpacks, in_scratch(relay), sink));
      sink = in_scratch(relay++);
    }
    draft.action.always_builds_frames |= relay > first_free_relay_;
    scratch_chunks_ = std::max(scratch_chunks_, relay);
    append(draft);
    for (const DraftAction& unpacking : unpackings) append(unpacking);
  }

  void append(const DraftAction& draft) {
    const auto extend = [](auto& list, const auto& more) {
      list.insert(list.end(), more.begin(), more.end());
      return static_cast<std::uint32_t>(more.size());
    };
    Action& action = plan_.actions.emplace_back(draft.action);
    action.first_location = plan_.locations.size();
    action.sources = extend(plan_.locations, draft.sources);
    action.sinks = extend(plan_.locations, draft.sinks);
    action.first_flag = plan_.flags.size();
    action.awaited_flags = extend(plan_.flags, draft.awaited);
    action.posted_flags = extend(plan_.flags, draft.posted);
    plan_.most_operands =
        std::max<std::size_t>(plan_.most_operands, action.sources + action.sinks + 1);
  }

  const RankSchedule& schedule_;
  Group& group_;
  Collective collective_;
  BufferLayout layout_;
  bool packs_input_;
  bool packs_output_;
  bool has_huge_elements_ = false;
  std::size_t scratch_chunks_ = 0;    // the schedule's, and then the relays
  std::size_t first_free_relay_ = 0;  // of the lane that is being added
  std::size_t stride_bytes_ = 0;      // of a scratch chunk or a slot
  Plan plan_;
  std::optional<BoardLayout> board_;
};

}  // namespace

Plan make_plan(const RankSchedule& schedule, const Call& call, Group& group,
               std::size_t most_tile_bytes, bool may_exchange_banks) {
  return PlanBuilder(schedule, call, group).build(most_tile_bytes, may_exchange_banks);
}

}  // namespace ringrun::detail
