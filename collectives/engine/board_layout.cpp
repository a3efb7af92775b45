#include "collectives/engine/board_layout.hpp"

#include <algorithm>

namespace ringrun::detail {
namespace {

bool any_step(const RankSchedule& schedule, auto holds) {
  return std::ranges::any_of(schedule.lanes,
                             [&](const Lane& lane) { return std::ranges::any_of(lane, holds); });
}

bool writes_board(const Step& step) {
  return std::ranges::any_of(step.sinks, uses_board, &Operand::place);
}

bool names_peers_buffer(const Step& step) {
  const auto is_peers = [](Place place) {
    return place == Place::peer_input || place == Place::peer_output;
  };
  return std::ranges::any_of(step.sources, is_peers, &Operand::place) ||
         std::ranges::any_of(step.sinks, is_peers, &Operand::place);
}

// Whether the whole input, posted at once, can stand for all that the rank writes on the board.
bool posts_only_input(const RankSchedule& schedule) {
  // A signal must say no more than that the shared chunks are there.
  const bool may_signal = schedule.shared_chunks > 0 && !any_step(schedule, [](const Step& step) {
                            return std::ranges::any_of(step.sources, [](const Operand& source) {
                              return source.place != Place::input;
                            });
                          });
  return schedule.chunks_per_block == 1 && !any_step(schedule, [&](const Step& step) {
           if (!writes_board(step)) return false;
           if (step.sinks.size() != 1) return true;
           if (step.chunks == 0) return !may_signal;
           if (schedule.shared_chunks > 0 && step.sinks.front().place == Place::board) return true;
           return step.sources != std::vector<Operand>{{Place::input, step.sinks.front().index}};
         });
}

// Whether one step writes all that the rank posts, at the start of its slots or shared chunks, and
// only copies the rank's own memory. That is how a rank inside a tree passes data on.
bool posts_one_copy(const RankSchedule& schedule) {
  if (schedule.lanes.size() != 1 || schedule.chunks_per_block != 1) return false;
  const Lane& lane = schedule.lanes.front();
  auto step = std::ranges::find_if(lane, writes_board);
  if (step == lane.end() || step->sources.size() != 1 || step->sinks.size() != 1) return false;
  const Place source = step->sources.front().place;
  const Operand sink = step->sinks.front();
  if (source == Place::link || uses_board(source) || sink.index != 0) return false;
  const bool is_announced = sink.place == Place::shared;
  if (!is_announced && step->chunks != 1) return false;
  if (is_announced) {
    ++step;
    if (step == lane.end() || step->chunks != 0 || !step->sources.empty()) return false;
  }
  return std::none_of(step + 1, lane.end(), writes_board);
}

}  // namespace

std::size_t most_board_tile_bytes(const RankSchedule& schedule, std::size_t bank_bytes) {
  const std::size_t even_bytes =
      bank_bytes / std::max(schedule.board_slots + schedule.shared_chunks, 1);
  if (even_bytes >= kSpacingBytes) return even_bytes / kSpacingBytes * kSpacingBytes;
  return (bank_bytes - schedule.board_slots * kSpacingBytes) / schedule.shared_chunks;
}

BoardLayout::BoardLayout(const RankSchedule& schedule, const Group& group, Plan& plan,
                         std::size_t stride_bytes, bool is_one_way, bool may_exchange_banks)
    : schedule_(schedule),
      group_(group),
      plan_(plan),
      stride_bytes_(stride_bytes),
      has_data_in_flags_(plan.tiles == 1 && stride_bytes <= Board::kInlineBytes &&
                         schedule.shared_chunks == 0) {
  const bool uses_data_bank = !has_data_in_flags_ && any_step(schedule, [](const Step& step) {
    return step.chunks > 0 && writes_board(step);
  });
  plan.exchanges_banks = may_exchange_banks && uses_data_bank;
  plan.posts_only_input = posts_only_input(schedule);
  plan.posts_one_copy = posts_one_copy(schedule);
  if (any_step(schedule, names_peers_buffer)) plan.bases += 2 * group.size();

  std::vector<int> readers = schedule.board_readers.value_or(group.board_ranks);
  for (int& reader : readers) reader = member_of(reader);
  plan.readers = &group.board->readers(std::move(readers));

  // Only a writer that can run ahead gains by sharing a bank among rounds.
  const bool may_share_bank = is_one_way && plan.tiles == 1 && !plan.exchanges_banks;
  const std::size_t posted_bytes =
      round_up(std::size_t(shared_offset(schedule.shared_chunks)), kSpacingBytes);
  if (uses_data_bank)
    plan.bank_bytes = may_share_bank ? std::max(posted_bytes, kSpacingBytes) : BankPool::kBankBytes;

  plan.uses_roster = !schedule.rosters.empty() && plan.tiles == 1 && !has_data_in_flags_;
  for (const std::vector<int>& roster : schedule.rosters) {
    std::vector<int>& places = roster_places_.emplace_back(roster.size());
    for (int place = 0; const int rank : roster) places[member_of(rank)] = place++;
  }
}

void BoardLayout::begin_lane() {
  own_bank_base_ = plan_.bases++;
  bank_base_of_.clear();
}

Location BoardLayout::read(const Operand& source, int position, const Step& step, Action& action,
                           std::vector<SlotFlag>& awaited) {
  const int index = source.index + position;
  if (source.place == Place::shared) {
    if (source.peer == group_.rank) return in_own_bank(shared_offset(index), action);
    return {bank_base_of_.at(source.peer), shared_offset(index)};
  }
  SlotFlag& flag = awaited.emplace_back(flag_of(source.peer, index));
  flag.base = plan_.bases++;
  bank_base_of_[source.peer] = flag.base;
  const std::ptrdiff_t offset_bytes = has_data_in_flags_ ? 0 : slot_offset(source.peer, index);
  flag.overflow_shift_bytes =
      step.chunks == 0 ? -shared_offset(0) : std::ptrdiff_t(index * stride_bytes_) - offset_bytes;
  if (step.chunks == 0 && schedule_.shared_chunks == 0) flag.names_bank = false;
  return {flag.base, offset_bytes};
}

Location BoardLayout::write(const Operand& sink, int position, Action& action,
                            std::vector<SlotFlag>& posted) {
  const int index = sink.index + position;
  if (sink.place == Place::shared) return in_own_bank(shared_offset(index), action);
  const SlotFlag& flag = posted.emplace_back(flag_of(sink.peer, index));
  const Location in_bank = in_own_bank(slot_offset(sink.peer, index), action);
  if (!has_data_in_flags_) return in_bank;
  return {kFlagBase, std::ptrdiff_t(flag.offset_bytes + offsetof(Board::Flag, data))};
}

int BoardLayout::member_of(int rank) const {
  const std::vector<int>& ranks = group_.board_ranks;
  return static_cast<int>(std::ranges::lower_bound(ranks, rank) - ranks.begin());
}

SlotFlag BoardLayout::flag_of(int owner, int slot) const {
  const int member = member_of(owner);
  SlotFlag flag{.offset_bytes = static_cast<std::uint32_t>(group_.board->flag_offset(member, slot)),
                .member = member,
                .world_rank = group_.world_ranks[owner],
                .names_bank = !has_data_in_flags_};
  if (plan_.uses_roster)
    flag.mark_offset_bytes =
        group_.board->roster().offset_bytes(slot, roster_places_[slot][member]);
  return flag;
}

Location BoardLayout::in_own_bank(std::ptrdiff_t offset_bytes, Action& action) const {
  action.opens_round = true;
  action.own_bank_base = own_bank_base_;
  return {own_bank_base_, offset_bytes};
}

// In an exchange the second rank counts backwards, so that each writes the lines that it last read.
std::ptrdiff_t BoardLayout::slot_offset(int owner, int slot) const {
  if (plan_.exchanges_banks && owner == 1) slot = schedule_.board_slots - 1 - slot;
  return std::ptrdiff_t(slot * round_up(stride_bytes_, kSpacingBytes));
}

std::ptrdiff_t BoardLayout::shared_offset(int chunk) const {
  return std::ptrdiff_t(schedule_.board_slots * round_up(stride_bytes_, kSpacingBytes) +
                        chunk * stride_bytes_);
}

}  // namespace ringrun::detail
