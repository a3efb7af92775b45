// The coordinator's side of recovery/protocol.hpp.
#include <nlohmann/json.hpp>

#include "runtime/control/coordinator/router.hpp"

namespace ringrun::detail::control {

void Router::take_recovery_request(int rank, const ServiceRequest& request, const Reply& reply) {
  RecoveryRequest wish = read_recovery_request(request, diagnoser_.job().size());
  if (auto* vote = std::get_if<Vote>(&wish)) {
    const bool ends_start_up = vote->context == kStartUpContext;
    if (ballots_.cast(rank, std::move(*vote), reply) && ends_start_up) diagnoser_.all_started();
    return;
  }
  if (const auto* revocation = std::get_if<Revocation>(&wish)) {
    if (revoked_contexts_.insert(revocation->context).second)
      broadcast_news({.revoked_context = revocation->context});
  } else if (const auto* link = std::get_if<BrokenLink>(&wish)) {
    diagnoser_.reported(
        {.rank = rank, .fault = Fault::peer_failed, .culprit = link->peer, .text = link->text});
  } else {
    diagnoser_.gave_up(rank, std::get<GivingUp>(wish).text);
  }
  reply(Answer::grant());
}

void Router::tell_of_loss(const std::vector<int>& ranks, bool may_be_running) {
  broadcast_news({.lost_ranks = ranks, .may_be_running = may_be_running});
  ballots_.note_loss(ranks);
}

void Router::broadcast_news(const News& news) {
  relays_.send(kAllRelays, {{"type", "news"}}, write_news(news));
}

}  // namespace ringrun::detail::control
