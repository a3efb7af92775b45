// Going on after a rank is lost or a communicator is revoked.
#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {

void Messenger::lose(const std::vector<int>& ranks) {
  has_interruptions_ = true;
  for (Transport* transport : transports_) transport->poll();
  for (const int rank : ranks) {
    if (!peers_[rank]) peers_[rank] = std::make_unique<Peer>(rank, commons_);
    peers_[rank]->take_last_frames();
    connector_.write_off(rank);
    connecting_.erase(rank);
    peers_[rank]->lose(lost_link_);
    commons_.matcher.withdraw_receives_from(rank);
  }
  note_movement();
}

void Messenger::close_context(std::uint64_t context, Interruption why) {
  has_interruptions_ = true;
  commons_.matcher.close(context, why);
  for (const std::unique_ptr<Peer>& peer : peers_) {
    if (!peer) continue;
    peer->tagged().withdraw_transfers();
    if (space_of(context) == MessageSpace::collective)
      peer->drop_stream_frames(communicator_of(context));
  }
  note_movement();
}

std::vector<int> Messenger::ranks_using_buffers_of(std::uint64_t context) {
  std::vector<int> ranks;
  for (const Peer* peer : commons_.peers_with_streams[context]) {
    if (peer->uses_buffers_of(context)) ranks.push_back(peer->rank());
  }
  return ranks;
}

[[gnu::noinline]] void Messenger::start_with_care(TaggedRequest& transfer, bool is_send, int rank) {
  Matcher& matcher = commons_.matcher;
  if (const Interruption why = matcher.why_closed(transfer.context))
    return matcher.interrupt(transfer, why);
  if (is_send && is_lost(rank)) return matcher.interrupt(transfer, Interruption::loss_of(rank));
  if (is_send) return peer(rank).tagged().send(transfer);

  matcher.post(transfer);
  const Interruption why = obstacle_to_receive(transfer.context, rank);
  if (!why) return;
  if (rank != kAny) return matcher.withdraw(transfer, why);
  // A survivor's message may be in its link. Such a receive is never begun within a pass.
  if (!transfer.outlasts_losses) pass(Drain::full);
  matcher.heed_unacknowledged_loss(transfer, why);
}

Interruption Messenger::obstacle_to_receive(std::uint64_t context, int rank) const {
  if (const Interruption why = commons_.matcher.why_closed(context)) return why;
  if (rank == kAny) return commons_.matcher.unacknowledged_loss(context);
  return is_lost(rank) ? Interruption::loss_of(rank) : Interruption{};
}

}  // namespace ringrun::detail
