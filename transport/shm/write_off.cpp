// Takes back what a dead rank held in shared memory. It may have died at any instruction.
//
// A frame that it had not published is seen by nobody. Its claim on an inbox is freed here if it
// had several units, since those could keep long frames out for good. One of a single unit stays,
// and so does one of its courier's.
#include <bit>

#include "transport/shm/link.hpp"

namespace ringrun::detail {

void ShmTransport::write_off(int local_rank, int rank) {
  LocalRankState& state = segment_.state_of(local_rank);
  state.is_lost.store(true);
  if (state.is_among_sleepers.exchange(false)) segment_.sleepers().fetch_sub(1);
  if (courier_) courier_->drop_parcels_for(local_rank);
  link(local_rank, rank);  // for a post that is not collected yet
  links_[local_rank]->write_off();
}

void ShmLink::write_off() {
  is_written_off_ = true;
  owes_readability_notice_ = false;
  zero_copy_ended_ = zero_copy_begun_;
  if (receipt_ != nullptr) {
    receipt_->is_reading = false;
    transport_.give_back(*std::exchange(receipt_, nullptr));
  }
  zero_copy_view_.reset();

  InboxReader& reader = transport_.reader();
  while (!in_.backlog.empty()) reader.free(reader.pop(in_.backlog));
  const auto run = std::bit_cast<UnpostedRun>(
      transport_.segment().state_of(peer_local_rank_).unposted_run.load());
  if (run.units != 0 && run.owner == transport_.local_rank())
    reader.free(run.first_unit, run.units);
  transport_.lender().take_back(in_);
}

}  // namespace ringrun::detail
