#include "launcher/job/pmi_exchange.hpp"

namespace ringrun::detail {

PmiExchange::PmiExchange(std::size_t host_count, SendNote broadcast)
    : host_count_(host_count), broadcast_(std::move(broadcast)) {}

void PmiExchange::host_entered_barrier(std::string_view new_keys) {
  if (!new_keys.empty() && host_count_ > 1) {
    if (batches_.empty() || batches_.back().size() > kMiB) batches_.emplace_back();
    batches_.back().append(new_keys);
  }
  if (++hosts_in_barrier_ < host_count_) return;
  hosts_in_barrier_ = 0;
  for (const std::string& batch : std::exchange(batches_, {})) {
    broadcast_({.say = Say::pmi_keys, .text = batch});
  }
  broadcast_({Say::barrier_out});
}

void PmiExchange::note_clean_exit(int rank, PmiState state) {
  if (state == PmiState::initialized && left_unfinalized_ == kNoRank) left_unfinalized_ = rank;
  if (state == PmiState::unused && left_unjoined_ == kNoRank) left_unjoined_ = rank;
}

std::optional<PmiExchange::Desertion> PmiExchange::desertion() const {
  if (left_unfinalized_ != kNoRank) {
    return Desertion{left_unfinalized_, "exited without calling MPI_Finalize"};
  }
  if (in_use_ && left_unjoined_ != kNoRank) {
    return Desertion{left_unjoined_, "exited without calling MPI_Init, in which other ranks wait"};
  }
  return std::nullopt;
}

}  // namespace ringrun::detail
