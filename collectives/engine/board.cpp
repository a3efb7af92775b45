#include "collectives/engine/board.hpp"

#include <algorithm>

namespace ringrun::detail {

std::size_t Board::flag_bank_bytes(std::size_t members) noexcept {
  return std::max<std::size_t>(members, 2) * members * sizeof(Flag);
}

std::size_t Board::data_start_bytes(std::size_t members) noexcept {
  return round_up((members + 1) * sizeof(Counter) + kFlagBanks * flag_bank_bytes(members),
                  page_bytes());
}

std::uint64_t Board::bytes_for(int members) noexcept {
  return data_start_bytes(members) + data_offset(members);
}

Board::Board(ShmTransport& transport, std::uint64_t offset_bytes, std::vector<int> local_ranks,
             int member)
    : transport_(transport),
      local_ranks_(std::move(local_ranks)),
      member_(member),
      extent_{offset_bytes, bytes_for(static_cast<int>(local_ranks_.size()))},
      mapping_(transport.segment().map(extent_)),
      finished_(reinterpret_cast<Counter*>(mapping_.data())),
      own_finished_(&finished_[member].value),
      flags_(reinterpret_cast<std::byte*>(finished_ + local_ranks_.size() + 1)),
      flag_bank_bytes_(flag_bank_bytes(local_ranks_.size())),
      data_(mapping_.data() + data_start_bytes(local_ranks_.size())),
      known_finished_(local_ranks_.size()) {}

Board::~Board() {
  transport_.flush();  // it may still point at local_ranks_
  const std::uint64_t left = finished_[local_ranks_.size()].value.fetch_add(1) + 1;
  if (left == local_ranks_.size()) transport_.segment().discard(extent_);
}

bool Board::catch_up(std::uint64_t needed_round) noexcept {
  awaited_round_ = needed_round;
  known_finished_[member_] = round_ - 1;
  std::uint64_t least = round_;
  for (std::size_t member = 0; member < known_finished_.size(); ++member) {
    std::uint64_t& known = known_finished_[member];
    if (known < needed_round) known = finished_[member].value.load(std::memory_order_acquire);
    if (known < needed_round) return false;
    least = std::min(least, known);
  }
  all_finished_ = least;
  return true;
}

std::vector<int> Board::laggards() const {
  std::vector<int> members;
  for (int member = 0; member < std::ssize(local_ranks_); ++member) {
    if (finished_[member].value.load(std::memory_order_relaxed) < awaited_round_) {
      members.push_back(member);
    }
  }
  return members;
}

}  // namespace ringrun::detail
