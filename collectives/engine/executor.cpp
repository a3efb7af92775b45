#include "collectives/engine/executor.hpp"

#include <algorithm>

#include "base/copy.hpp"
#include "collectives/engine/executor_board.hpp"
#include "transport/shm/copier.hpp"

namespace ringrun::detail {
namespace {

// A copy to several places goes in parts, so that the source is read from memory once.
constexpr std::size_t kCopyPartBytes = 16 << 10;

// It learns where this thread's core lies, which holds for all communicators.
thread_local constinit SharedCopier board_copier;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace

void Executor::start(const Plan& plan, const std::byte* input, std::byte* output,
                     const Reducer* reducer) {
  plan_ = &plan;
  reducer_ = reducer;
  copier_ = nullptr;
  input_ = address_of(input);
  output_ = address_of(output);
  has_used_rendezvous_ = has_overflowed_ = false;
  if (plan.uses_board) first_round_ = group_.board->round();
  if (!plan.takes_fast_path || plan.scratch_bank_bytes != 0 ||
      operands_.size() < plan.most_operands || bases_.size() < plan.bases)
    prepare_lanes();
  cursors_[0] = {};
}

[[gnu::noinline]] void Executor::prepare_lanes() {
  const Plan& plan = *plan_;
  if (operands_.size() < plan.most_operands) operands_.resize(plan.most_operands);
  if (bases_.size() < plan.bases) bases_.resize(plan.bases);
  const std::size_t scratch_bytes = plan.scratch_bank_bytes * plan.scratch_banks;
  if (scratch_.size() < scratch_bytes) {
    scratch_ = Mapping::anonymous(round_up(scratch_bytes, page_bytes()));
  }
  cursors_.resize(plan.lanes());
  for (std::size_t lane = 0; lane < plan.lanes(); ++lane)
    cursors_[lane] = {.index = plan.lane_starts[lane]};
}

void Executor::set_peer_buffers(int peer, const std::byte* input, std::byte* output) {
  bases_.resize(std::max<std::size_t>(bases_.size(), kPeerBases + 2 * group_.size()));
  bases_[kPeerBases + 2 * peer] = address_of(input);
  bases_[kPeerBases + 2 * peer + 1] = address_of(output);
}

bool Executor::advance() {
  if (!plan_->takes_fast_path) return advance_up_to(plan_->tiles);
  select_tile(0);
  Cursor& cursor = cursors_[0];
  for (const Action& action : std::span(plan_->actions).subspan(cursor.index)) {
    const Entry entry = enter_board(action, cursor);
    if (entry == Entry::blocked) return false;
    if (entry == Entry::entered) {
      run_local(action, action.bytes);
      post_flags(action, first_round_);
    }
    ++cursor.index;
    cursor.flags_seen = 0;
    group_.messenger->note_movement();
  }
  if (plan_->uses_board) finish_round();
  return true;
}

[[gnu::noinline]] bool Executor::advance_up_to(std::size_t tiles) {
  const std::size_t lanes = plan_->lanes();
  const std::size_t tile_limit =
      lanes == 1 ? tiles : std::min(tiles, finished_tiles() + kTilesInFlight);
  bool all_arrived = true;
  for (std::size_t lane = 0; lane < lanes; ++lane) all_arrived &= advance_lane(lane, tile_limit);
  return all_arrived && tile_limit == plan_->tiles && has_drained();
}

std::size_t Executor::finished_tiles() const noexcept {
  return std::ranges::min_element(cursors_, {}, &Cursor::tile)->tile;
}

// Returns whether the lane has reached the limit.
bool Executor::advance_lane(std::size_t lane, std::size_t tile_limit) {
  const Plan& plan = *plan_;
  Cursor& cursor = cursors_[lane];
  const std::uint32_t end = plan.lane_starts[lane + 1];
  while (cursor.tile < tile_limit) {
    select_tile(cursor.tile);
    const std::size_t offset_bytes = cursor.tile * plan.tile_bytes;
    while (cursor.index < end) {
      const Action& action = plan.actions[cursor.index];
      if (action.prerequisites != 0 && !has_prerequisites_done(action, cursor.tile)) return false;
      const std::size_t bytes =
          std::min(action.bytes - std::min(action.bytes, offset_bytes), plan.tile_bytes);
      if (!run(action, cursor, bytes)) return false;
      cursor = {cursor.tile, cursor.index + 1};
      group_.messenger->note_movement();
    }
    cursor = {cursor.tile + 1, plan.lane_starts[lane]};
    if (plan.uses_board) finish_rounds();
    group_.messenger->note_movement();
  }
  return true;
}

void Executor::select_tile(std::size_t tile) noexcept {
  const std::size_t bank = plan_->scratch_banks == 1 ? 0 : tile % kTilesInFlight;
  bases_[kInputBase] = input_ + (tile & plan_->input_tile_mask) * plan_->tile_bytes;
  bases_[kOutputBase] = output_ + (tile & plan_->output_tile_mask) * plan_->tile_bytes;
  bases_[kScratchBase] = address_of(scratch_.data()) + bank * plan_->scratch_bank_bytes;
  if (plan_->uses_board)
    bases_[kFlagBase] = address_of(group_.board->flag_bank(first_round_ + tile));
}

// A round ends when the last lane leaves its tile.
void Executor::finish_rounds() {
  if (finished_tiles() > group_.board->round() - first_round_) finish_round();
}

bool Executor::has_prerequisites_done(const Action& action, std::size_t tile) const noexcept {
  const auto earlier =
      std::span(plan_->prerequisites).subspan(action.first_prerequisite, action.prerequisites);
  return std::ranges::all_of(earlier, [&](const Prerequisite& needed) {
    const Cursor& other = cursors_[needed.lane];
    return other.tile > tile || (other.tile == tile && other.index > needed.index);
  });
}

// Returns the addresses of the sources and then the sinks, with room for a link's frame after them.
std::byte** Executor::resolve(const Action& action, std::size_t offset_bytes) noexcept {
  const Location* locations = plan_->locations.data() + action.first_location;
  std::byte** operands = operands_.data();
  for (std::uint32_t index = 0; index < action.sources + action.sinks; ++index) {
    const Location& location = locations[index];
    operands[index] =
        reinterpret_cast<std::byte*>(bases_[location.base] + location.offset_bytes + offset_bytes);
  }
  return operands;
}

bool Executor::run(const Action& action, Cursor& cursor, std::size_t bytes) {
  const Entry entry = enter_board(action, cursor);
  if (entry != Entry::entered) return entry == Entry::overflowed;
  if (action.from != nullptr || action.to != nullptr) {
    if (!run_linked(action, cursor, bytes)) return false;
  } else if (!zero_copy_sends_.empty() && !may_write_sinks(action, bytes)) {
    return false;
  } else if (action.packing == Packing::none) {
    run_local(action, bytes);
  } else if (bytes > 0) {
    run_packing(action, bytes);
  }
  post_flags(action, first_round_ + cursor.tile);
  return true;
}

bool Executor::may_write_sinks(const Action& action, std::size_t bytes) {
  std::byte* const* operands = resolve(action, 0);
  return bytes == 0 || may_overwrite(operands + action.sources, action.sinks, bytes,
                                     action.sources == 1 ? operands[0] : nullptr);
}

[[gnu::noinline]] void Executor::run_packing(const Action& action, std::size_t bytes) {
  std::byte* const* operands = resolve(action, 0);
  if (action.packing == Packing::packs) {
    packer_->pack(operands[0], operands[1], bytes);
  } else {
    packer_->unpack(operands[0], operands[1], bytes);
  }
}

void Executor::run_local(const Action& action, std::size_t bytes) {
  if (bytes == 0) return;
  std::byte** operands = resolve(action, 0);
  // An exchanged bank is in this core's cache already.
  if (action.sources == 1 && action.sinks == 1 && action.posted_flags == 1 &&
      !plan_->exchanges_banks) {
    board_copier.copy(operands[1], operands[0], bytes);
  } else {
    combine(operands, action.sources, action.sinks, bytes);
  }
}

void Executor::combine(std::byte* const* operands, std::size_t sources, std::size_t sinks,
                       std::size_t bytes) const {
  if (sources > 1) {
    reducer_->reduce(*reducer_, operands, sources, operands + sources, sinks,
                     bytes / plan_->element_bytes);
    return;
  }
  const std::byte* source = operands[0];
  if (copier_ != nullptr) [[unlikely]] {
    for (std::byte* sink : std::span(operands + 1, sinks)) copier_->copy(sink, source, bytes);
    return;
  }
  const std::size_t part_bytes = sinks > 1 ? kCopyPartBytes : bytes;
  for (std::size_t done = 0; done < bytes; done += part_bytes) {
    for (std::byte* sink : std::span(operands + 1, sinks)) {
      if (sink != source)
        copy_payload(sink + done, source + done, std::min(part_bytes, bytes - done));
    }
  }
}

// The caller may compute for hours next, so nothing that a peer needs may be left in a link.
bool Executor::has_drained() {
  if (!zero_copy_sends_.empty()) drop_ended_zero_copy_sends();
  return zero_copy_sends_.empty() && std::ranges::all_of(plan_->peers, [](const Peer* peer) {
           return peer->link() == nullptr || peer->link()->drained();
         });
}

std::vector<int> Executor::awaited_ranks() const {
  std::vector<int> ranks;
  for (std::size_t lane = 0; lane < plan_->lanes(); ++lane) {
    const Cursor& cursor = cursors_[lane];
    if (cursor.tile == plan_->tiles || cursor.index == plan_->lane_starts[lane + 1]) continue;
    const Action& action = plan_->actions[cursor.index];
    if (!has_prerequisites_done(action, cursor.tile)) continue;
    const std::uint64_t round = first_round_ + cursor.tile;
    if (cursor.flags_seen < action.awaited_flags) {
      for (std::uint32_t index = cursor.flags_seen; index < action.awaited_flags; ++index) {
        const SlotFlag& flag = plan_->flags[action.first_flag + index];
        if (group_.board->find_post(round, flag.offset_bytes) == nullptr)
          ranks.push_back(flag.world_rank);
      }
    } else if (action.opens_round && !group_.board->is_open(round)) {
      for (const int member : group_.board->laggards())
        ranks.push_back(group_.world_ranks[group_.board_ranks[member]]);
    } else if (action.from != nullptr && action.from->is_awaited()) {
      ranks.push_back(action.from->peer().rank());
    } else if (action.to != nullptr) {
      ranks.push_back(action.to->peer().rank());
    }
  }
  for (const Peer* peer : plan_->peers) {
    const Link* link = peer->link();
    if (link != nullptr &&
        (!link->drained() || link->zero_copy_ended() < link->zero_copy_begun())) {
      ranks.push_back(peer->rank());
    }
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

}  // namespace ringrun::detail
