#include <algorithm>

#include "transport/verbs/peer_paths.hpp"

namespace ringrun::detail {

PathNote PeerPaths::note_on(const PortPair& pair, bool asks) const noexcept {
  PathNote note = pair.own_note;
  note.token = other_.token;
  note.epoch = pair.epoch;
  note.sender_rail = static_cast<std::uint8_t>(pair.own_rail);
  note.recipient_rail = static_cast<std::uint8_t>(pair.peer_rail);
  note.stage = is_over_ ? LegStage::gone : pair.stage;
  note.asks = asks;
  return note;
}

bool PeerPaths::send(const PortPair& way, PathNote note) {
  note.sent_from = static_cast<std::uint8_t>(way.own_rail);
  return way.mailbox->send(way.path, way.has_worked, way.peer_mailbox, note);
}

// The first note of a stage goes at once, and then the pauses double.
bool PeerPaths::is_due(PortPair& pair, Duration longest_pause, Instant now) {
  pair.pause = std::min(pair.pause, longest_pause);
  const bool is_time = now >= pair.sent_at + pair.pause;
  if (is_time) {
    pair.sent_at = now;
    pair.pause = std::clamp<Duration>(2 * pair.pause, kFirstPause, longest_pause);
  }
  wake_at(pair.sent_at + pair.pause);
  return is_time;
}

void PeerPaths::repeat_note(PortPair& pair, Instant now) {
  constexpr std::chrono::seconds kOpeningTimeout{3};
  const auto is_opening = [&] {
    return pair.stage == LegStage::offered || pair.stage == LegStage::connected;
  };
  if (is_opening() && has_many_paths() && now - pair.since > kOpeningTimeout) close(pair, now);
  const bool is_ending = pair.stage == LegStage::drained || pair.stage == LegStage::closed;
  if (!(is_opening() || is_ending) || !is_due(pair, kLongestPause, now)) return;

  const PathNote note = note_on(pair, true);
  if (is_opening()) {
    send(pair, note);
    return;
  }
  // A closing takes any way to the peer. Those that have never worked come last.
  for (const PortPair& way : pairs_) {
    if (way.has_worked) send(way, note);
  }
  if (silence_ < 2 * kFirstPause) return;
  const PortPair& untried = pairs_[next_way_++ % pairs_.size()];
  if (!untried.has_worked) send(untried, note);
}

}  // namespace ringrun::detail
