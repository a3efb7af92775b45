#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"
#include "transport/verbs/peer_paths.hpp"

namespace ringrun::detail {
namespace {

// Longer than a link takes to come back up, or a subnet manager to take over from another.
constexpr double kLoneLegSeconds = 30;
constexpr double kLegSeconds = 7.5;  // still long enough to ride out congestion

// Once probes are this far apart, the next best pair of ports is tried.
constexpr std::chrono::milliseconds kPauseOfSilence{320};
// For pairs that have never answered, while others serve the link.
constexpr std::chrono::seconds kLongestIdlePause{32};
constexpr std::chrono::seconds kLastCrossPause{2};
constexpr std::chrono::seconds kLongestPenalty{16};
constexpr std::chrono::seconds kWarnAfter{1};
// A process that was suspended has not listened in that time.
constexpr std::chrono::seconds kLongestCountedStep{2};
constexpr int kLeastStuckLegs = 3;

}  // namespace

double leg_timeout_seconds(const VerbsSurroundings& surroundings, bool has_other_paths) noexcept {
  const double limit_seconds = surroundings.host_timeout_seconds;
  return has_other_paths ? std::min(kLegSeconds, limit_seconds / 8)
                         : std::min(kLoneLegSeconds, limit_seconds / 2);
}

Instant PeerPaths::tend(Instant now) {
  due_ = Instant::max();
  if (is_over_) return due_;
  // The leader's first probes may have come before this end knew of the link.
  if (!std::exchange(has_greeted_, true) && !leads_) {
    send(pairs_.front(), note_on(pairs_.front(), false));
  }
  if (leads_) choose(now);
  watch_silence(now);
  for (PortPair& pair : pairs_) repeat_note(pair, now);
  return due_;
}

void PeerPaths::choose(Instant now) {
  std::bitset<kMaxRails> own_taken;
  std::bitset<kMaxRails> peer_taken;
  for (PortPair& pair : pairs_) {
    if (own_taken[pair.own_rail] || peer_taken[pair.peer_rail] || !pursue(pair, now)) continue;
    own_taken.set(pair.own_rail);
    peer_taken.set(pair.peer_rail);
  }
}

// No better pair needs its ports. Returns whether it keeps them from the worse ones.
bool PeerPaths::pursue(PortPair& pair, Instant now) {
  if (pair.stage != LegStage::idle) return pair.stage <= LegStage::up;
  if (now < pair.shunned_until) {
    wake_at(pair.shunned_until);
    return false;
  }
  if (!pair.heard_at || now - *pair.heard_at > kFreshFor) {
    probe(pair, now);
    return !pair.is_silent;
  }
  bool is_free = true;
  for (PortPair& other : pairs_) {
    if (other.stage == LegStage::idle || !other.shares_port_with(pair)) continue;
    is_free = false;
    close(other, now);
  }
  if (is_free && make_leg(pair, now)) enter(pair, LegStage::offered, now);
  return true;
}

// Ports of different places that have never answered are taken to be on isolated rails.
void PeerPaths::probe(PortPair& pair, Instant now) {
  const bool is_urgent = pair.has_worked || !has_stage(LegStage::up);
  if (!is_urgent && !pair.has_same_place && pair.pause > kLastCrossPause) return;
  if (!is_due(pair, is_urgent ? Duration(kLongestPause) : kLongestIdlePause, now)) return;
  const bool is_sent = send(pair, note_on(pair, true));
  pair.is_silent |= !is_sent || pair.pause >= kPauseOfSilence;
}

// Notes may pass where payload does not, as through a switch with a smaller MTU. Each leg on such a
// path holds up the link until it times out.
void PeerPaths::judge(PortPair& pair, bool was_stuck, Instant now) {
  if (!was_stuck) {
    pair.penalty = {};
    stuck_legs_ = 0;
    return;
  }
  pair.penalty = std::clamp<Duration>(2 * pair.penalty, kFirstPause,
                                      std::min<Duration>(kLongestPenalty, host_timeout_ / 4));
  pair.shunned_until = now + pair.penalty;
  if (stuck_legs_++ == 0) stuck_since_ = now;
  if (stuck_legs_ >= kLeastStuckLegs && now - stuck_since_ > host_timeout_ &&
      !has_stage(LegStage::up)) {
    give_up_on_silence();
  }
}

// A leg that is closing waits for this rank's own next call, and not for the peer.
void PeerPaths::watch_silence(Instant now) {
  if (!has_stage(LegStage::closed) && (has_stage(LegStage::up) || has_stage(LegStage::closing))) {
    troubled_at_.reset();
    silence_ = {};
    return;
  }
  silence_ += std::min<Duration>(now - troubled_at_.value_or(now), kLongestCountedStep);
  troubled_at_ = now;
  wake_at(now + kLongestPause);
  if (silence_ > kWarnAfter && latest_failed_ != nullptr &&
      latest_failed_->own_note.has_failed != 0) {
    warn(*latest_failed_);
  }
  if (silence_ > host_timeout_) give_up_on_silence();
}

// Every link through a port sees its failure, at both ends. They all give the same topic.
void PeerPaths::warn(PortPair& pair) {
  if (std::exchange(pair.has_warned, true) || !surroundings_.warn) return;
  const QueuePairAddress& own = own_.rails[pair.own_rail].address;
  const QueuePairAddress& other = other_.rails[pair.peer_rail].address;
  const std::string own_port = fmt::format("{} port {}", own.device, own.port);
  const std::string peer_port = fmt::format("{} port {}", other.device, other.port);
  const std::string here = own_port + " of " + surroundings_.host;
  const std::string there = peer_port + " of " + peer_host_;
  const bool is_down_here = pair.own_note.lost_port != 0;
  const bool is_down_there = pair.peer_closing && pair.peer_closing->lost_port != 0;

  std::string topic = std::min(own_port, peer_port) + " to " + std::max(own_port, peer_port);
  std::string text = fmt::format("the RDMA link from {} to {} has failed", here, there);
  if (is_down_here != is_down_there) {
    const std::string& port = is_down_here ? here : there;
    if (has_many_paths()) topic = port;
    text = fmt::format("the RDMA device {} is down", port);
  } else if (!pair.failure.empty()) {
    text += fmt::format(" ({})", pair.failure);
  }
  text += has_many_paths() && pair.peer_closing
              ? "; the job goes on over the others, and uses it again when it returns"
              : fmt::format("; the job waits up to {:g} s for it to return (--host-timeout)",
                            surroundings_.host_timeout_seconds);
  dispatcher_.post([&warn = surroundings_.warn, topic, text] { warn("RDMA " + topic, text); });
}

void PeerPaths::give_up_on_silence() {
  const PortPair& pair = latest_failed_ != nullptr ? *latest_failed_ : pairs_.front();
  give_up(
      {Fault::peer_failed,
       fmt::format("{} does not answer over RDMA from {}{}, after {:g} s{}", format_ranks({peer_}),
                   describe(pair), has_many_paths() ? ", nor between any other ports" : "",
                   surroundings_.host_timeout_seconds,
                   pair.failure.empty() ? "" : " (" + pair.failure + ")"),
       reachability_remedy(pair.path), peer_});
}

void PeerPaths::give_up(const Error& error) {
  if (std::exchange(is_over_, true)) return;
  dispatcher_.post([link = link_, error] { link->doom(error); });
}

}  // namespace ringrun::detail
