// Where a schedule's slots and shared chunks lie. A data bank has the slots, each on lines of its
// own, and then the shared chunks side by side. If every slot fits its flag, there is no bank.
#pragma once

#include <map>

#include "collectives/engine/plan.hpp"

namespace ringrun::detail {

// The longest tile with which the schedule fits `bank_bytes`.
std::size_t most_board_tile_bytes(const RankSchedule& schedule, std::size_t bank_bytes);

class BoardLayout {
 public:
  // Fills in what `plan` says of the board. `stride_bytes` is the longest tile of a chunk.
  BoardLayout(const RankSchedule& schedule, const Group& group, Plan& plan,
              std::size_t stride_bytes, bool is_one_way, bool may_exchange_banks);

  // Lanes may be in different rounds, so each has bases of its own.
  void begin_lane();
  // Of the chunk at `position` in a step. Both add the flag that guards it, if there is one.
  Location read(const Operand& source, int position, const Step& step, Action& action,
                std::vector<SlotFlag>& awaited);
  Location write(const Operand& sink, int position, Action& action, std::vector<SlotFlag>& posted);

 private:
  int member_of(int rank) const;
  SlotFlag flag_of(int owner, int slot) const;
  Location in_own_bank(std::ptrdiff_t offset_bytes, Action& action) const;
  std::ptrdiff_t slot_offset(int owner, int slot) const;
  std::ptrdiff_t shared_offset(int chunk) const;

  const RankSchedule& schedule_;
  const Group& group_;
  Plan& plan_;
  std::size_t stride_bytes_;
  bool has_data_in_flags_;
  std::vector<std::vector<int>> roster_places_;  // by slot and member
  std::uint32_t own_bank_base_ = 0;
  std::map<int, std::uint32_t> bank_base_of_;  // the ranks whose posts this lane has awaited
};

}  // namespace ringrun::detail
