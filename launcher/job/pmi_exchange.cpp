#include "launcher/job/pmi_exchange.hpp"

namespace ringrun::detail {

void PmiExchange::host_entered_barrier(std::string_view new_keys) {
  if (!new_keys.empty() && host_count_ > 1) {
    if (batches_.empty() || batches_.back().size() > kMiB) batches_.emplace_back();
    batches_.back().append(new_keys);
  }
  if (++hosts_in_barrier_ < host_count_) return;
  hosts_in_barrier_ = 0;
  for (const std::string& batch : std::exchange(batches_, {})) {
    broadcast_({.type = MessageType::pmi_keys, .text = batch});
  }
  broadcast_({MessageType::barrier_out});
}

void PmiExchange::note_clean_exit(int rank, PmiState state) {
  if (state == PmiState::initialized && exited_before_finalize_ == kNoRank)
    exited_before_finalize_ = rank;
  if (state == PmiState::unused && exited_before_init_ == kNoRank) exited_before_init_ = rank;
}

std::optional<PmiExchange::EarlyExit> PmiExchange::early_exit() const {
  if (exited_before_finalize_ != kNoRank) {
    return EarlyExit{exited_before_finalize_, "exited without calling MPI_Finalize"};
  }
  if (in_use_ && exited_before_init_ != kNoRank) {
    return EarlyExit{exited_before_init_,
                     "exited without calling MPI_Init, in which other ranks wait"};
  }
  return std::nullopt;
}

}  // namespace ringrun::detail
