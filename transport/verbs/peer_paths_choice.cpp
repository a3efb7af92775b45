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
constexpr std::chrono::milliseconds kSecondChance{150};
// A pair of ports is forgiven its failures once a leg on it has lasted this long.
constexpr std::chrono::minutes kProbation{10};
constexpr std::chrono::seconds kLongestPortPenalty{2};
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
  if (now < offers_from_) {
    wake_at(offers_from_);
    return true;
  }
  bool is_free = true;
  for (PortPair& other : pairs_) {
    if (other.stage == LegStage::idle || !other.shares_port_with(pair)) continue;
    is_free = false;
    other.is_handed_over ? drain(other, now) : close(other, now);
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

// The better pairs may have been silent only because the peer did not yet know of the link.
void PeerPaths::probe_all_again(Instant now) {
  for (PortPair& pair : pairs_) {
    if (!pair.is_silent) continue;
    pair.pause = {};
    offers_from_ = now + kSecondChance;
  }
}

// Notes may pass where payload does not, as through a switch with a smaller MTU. Each leg on such a
// path holds up the link until it times out, so the pauses are measured by that time. A port that
// goes down says so at once, and costs little.
void PeerPaths::shun(PortPair& pair, Instant now) {
  const auto timeout = std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(device_of(pair).settings().timeout_seconds.value_or(
          leg_timeout_seconds(surroundings_, has_many_paths()))));
  if (pair.penalty == Duration{} || now - pair.up_at.value_or(now) > kProbation) {
    pair.penalty = kFirstPause;
  } else if (pair.own_note.lost_port != 0 || pair.peer_closing->lost_port != 0) {
    pair.penalty = std::min<Duration>(2 * pair.penalty, kLongestPortPenalty);
  } else {
    pair.penalty = std::clamp(2 * pair.penalty, timeout / 8, 16 * timeout);
  }
  pair.shunned_until = now + pair.penalty;
}

// Gives up if the peer answers notes, and yet no leg opens, or none gets one request through.
void PeerPaths::judge(const PortPair& pair, Instant now) {
  const auto extend = [&](Streak& streak) {
    if (streak.legs++ == 0) streak.since = now;
    if (streak.legs < kLeastStuckLegs || now - streak.since <= host_timeout_) return;
    give_up_on_peer(pair,
                    fmt::format(", after {} connections in a row have failed although probes pass",
                                streak.legs));
  };
  if (pair.stuck_request) {
    if (std::exchange(stuck_request_, pair.stuck_request) != pair.stuck_request) stuck_ = {};
    extend(stuck_);
  } else if (!pair.up_at && !has_stage(LegStage::up)) {
    extend(unopened_);
  }
}

// A leg that is draining or closing waits for this rank's own next call, and not for the peer.
void PeerPaths::watch_silence(Instant now) {
  if (!has_stage(LegStage::closed) &&
      (has_stage(LegStage::up) || has_stage(LegStage::draining) || has_stage(LegStage::closing))) {
    troubled_at_.reset();
    silence_ = {};
    return;
  }
  silence_ += std::min<Duration>(now - troubled_at_.value_or(now), kLongestCountedStep);
  troubled_at_ = now;
  wake_at(now + kLongestPause);
  if (silence_ <= std::min<Duration>(kWarnAfter, host_timeout_)) return;
  if (latest_failed_ != nullptr && latest_failed_->own_note.has_failed != 0) warn(*latest_failed_);
  for (PortPair& pair : pairs_) pair.shunned_until = {};  // a poor path is better than none
  if (silence_ > host_timeout_) {
    give_up_on_peer(latest_failed_ != nullptr ? *latest_failed_ : pairs_.front(),
                    fmt::format("{}, after {:g} s of probes",
                                has_many_paths() ? ", nor between any other ports" : "",
                                surroundings_.host_timeout_seconds));
  }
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

void PeerPaths::give_up_on_peer(const PortPair& pair, const std::string& after_what) {
  give_up({Fault::peer_failed,
           fmt::format("{} does not answer over RDMA from {}{}{}", format_ranks({peer_}),
                       describe(pair), after_what,
                       pair.failure.empty() ? "" : " (" + pair.failure + ")"),
           reachability_remedy(pair.path), peer_});
}

void PeerPaths::give_up(const Error& error) {
  if (std::exchange(is_over_, true)) return;
  dispatcher_.post([link = link_, error] { link->doom(error); });
}

}  // namespace ringrun::detail
