#include "transport/verbs/peer_paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <tuple>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"
#include "transport/verbs/pathfinder.hpp"

namespace ringrun::detail {
namespace {

// The mailboxes are in the order of the partitions. An address leaves out a lone default one.
std::size_t mailbox_for(const QueuePairAddress& address, const Partition& partition) {
  for (std::size_t index = 0; index < address.partitions.size(); ++index) {
    if (is_same_partition(address.partitions[index], partition)) return index;
  }
  return 0;
}

LegReport failure_to_connect(int error_number) {
  return {.failure = std::system_category().message(error_number)};
}

}  // namespace

PeerPaths::PeerPaths(LegSupplies supplies, LinkOffer own, LinkOffer other, int peer,
                     const VerbsSurroundings& surroundings, Pathfinder& pathfinder,
                     Dispatcher& dispatcher)
    : supplies_(std::move(supplies)),
      own_(std::move(own)),
      other_(std::move(other)),
      peer_(peer),
      surroundings_(surroundings),
      peer_host_(surroundings.host_of ? surroundings.host_of(peer) : format_ranks({peer})),
      host_timeout_(std::chrono::duration_cast<Duration>(
          std::chrono::duration<double>(surroundings.host_timeout_seconds))),
      pathfinder_(pathfinder),
      dispatcher_(dispatcher),
      leads_(own_.token < other_.token) {
  std::optional<Error> objection;
  for (std::size_t own_rail = 0; own_rail < own_.rails.size(); ++own_rail) {
    for (std::size_t peer_rail = 0; peer_rail < other_.rails.size(); ++peer_rail) {
      try {
        pairs_.push_back(make_port_pair(own_rail, peer_rail));
      } catch (const Error& error) {
        if (!objection) objection = error;
      }
    }
  }
  if (pairs_.empty()) throw Error(*objection);
  // Ports of the same place are the likeliest to answer. But peers with fewer rails would then all
  // take the same ones of a host that has more.
  const bool are_alike = own_.rails.size() == other_.rails.size();
  std::ranges::stable_sort(pairs_, {}, [&](const PortPair& pair) {
    return std::tuple(pair.spare_ends, !(are_alike && pair.has_same_place),
                      pair.own_rail + pair.peer_rail);
  });
}

PeerPaths::PortPair PeerPaths::make_port_pair(std::size_t own_rail, std::size_t peer_rail) {
  const OfferedRail& here = own_.rails[own_rail];
  const OfferedRail& there = other_.rails[peer_rail];
  const Path path = agree_on_path(here.address, there.address);
  return {.own_rail = own_rail,
          .peer_rail = peer_rail,
          .path = path,
          .mailbox = &pathfinder_.mailboxes(own_rail)[mailbox_for(here.address, path.partition)],
          .peer_mailbox = there.mailboxes[mailbox_for(there.address, path.partition)],
          .spare_ends = int{!here.is_near} + int{!there.is_near},
          .has_same_place = here.place == there.place};
}

std::uint32_t PeerPaths::max_message_bytes() const noexcept {
  std::uint32_t most_bytes = UINT32_MAX;
  for (const PortPair& pair : pairs_)
    most_bytes = std::min(most_bytes, pair.path.max_message_bytes);
  return most_bytes;
}

std::string PeerPaths::describe(const PortPair& pair) const {
  return describe_path(own_.rails[pair.own_rail].address, other_.rails[pair.peer_rail].address,
                       pair.path);
}

std::string PeerPaths::describe() const {
  return has_many_paths() ? describe_rails(supplies_.rails) : describe(pairs_.front());
}

PeerPaths::PortPair* PeerPaths::find(std::size_t own_rail, std::size_t peer_rail) noexcept {
  for (PortPair& pair : pairs_) {
    if (pair.own_rail == own_rail && pair.peer_rail == peer_rail) return &pair;
  }
  return nullptr;
}

bool PeerPaths::has_stage(LegStage stage) const noexcept {
  return std::ranges::find(pairs_, stage, &PortPair::stage) != pairs_.end();
}

const Device& PeerPaths::device_of(const PortPair& pair) const noexcept {
  return *supplies_.rails[pair.own_rail].device;
}

// Once the link has a leg, a report may come and the pathfinder's thread take over.
void PeerPaths::start(VerbsLink& link, std::shared_ptr<Leg> first_leg) {
  link_ = &link;
  int error = 0;
  PortPair& pair = pairs_.front();
  const bool has_leg = first_leg && other_.rails.size() == 1;
  if (has_leg) {
    const QueuePairAddress& remote = other_.rails.front().address;
    pair.unconnected = std::move(first_leg);
    pair.has_worked = has_greeted_ = true;
    error = connect_leg(pair, remote.number, remote.first_packet);
    // Any other refusal may be an outage.
    if (error == EINVAL && device_of(pair).is_active()) {
      throw_system_error("connect " + describe(pair), reachability_remedy(pair.path), error);
    }
  }
  first_leg.reset();
  dispatcher_.add(link);
  const Instant now = device_of(pair).api().now();
  if (error != 0) note_closed(pair, failure_to_connect(error), now);
  if (has_leg && error == 0) hand_over(pair, LegStage::up, now);
  pathfinder_.add(*this);
}

void PeerPaths::report(std::size_t rail, LegReport report) {
  pathfinder_.post(*this, [this, rail, report = std::move(report)](Instant now) {
    for (PortPair& pair : pairs_) {
      if (pair.own_rail == rail && pair.is_handed_over) note_closed(pair, report, now);
    }
  });
}

void PeerPaths::report_drained(std::size_t rail) {
  pathfinder_.post(*this, [this, rail](Instant now) {
    for (PortPair& pair : pairs_) {
      if (pair.own_rail == rail && pair.stage == LegStage::draining) {
        enter(pair, LegStage::drained, now);
      }
    }
  });
}

std::deque<std::shared_ptr<Leg>> PeerPaths::report_link_closed() {
  pathfinder_.post(*this, [this](Instant) {
    is_over_ = true;
    for (PortPair& pair : pairs_) pair.unconnected.reset();
  });
  const std::lock_guard lock(mutex_);
  is_link_closed_ = true;
  return std::exchange(handed_over_, {});
}

void PeerPaths::enter(PortPair& pair, LegStage stage, Instant now) {
  pair.stage = stage;
  pair.since = now;
  pair.pause = {};
  if (stage != LegStage::up) return;
  pair.up_at = now;
  unopened_ = {};
}

void PeerPaths::take(const PathNote& note, std::size_t rail, Instant now) {
  PortPair* const way = find(rail, note.sent_from);
  PortPair* const pair = find(note.recipient_rail, note.sender_rail);
  if (way == nullptr || pair == nullptr) return;
  if (std::exchange(latest_way_, way) == nullptr) probe_all_again(now);
  way->heard_at = now;
  way->has_worked = true;
  way->is_silent = false;
  if (way->stage == LegStage::idle) way->pause = {};
  silence_ = {};

  // Any other error of the peer's becomes the verdict, so this one shows if it cannot hear us.
  if (!is_over_ && note.stage == LegStage::gone) {
    give_up({Fault::peer_failed,
             fmt::format("{} has closed its end of the RDMA link from {}", format_ranks({peer_}),
                         describe(*pair)),
             reachability_remedy(pair->path), peer_});
  }
  if (!is_over_ && note.epoch == pair->epoch) follow(*pair, note, now);
  if (note.asks == 0) return;
  const bool has_missed =
      !is_over_ && note.stage == LegStage::closed && note.epoch + 1 == pair->epoch;
  send(*way, has_missed ? pair->last_closing : note_on(*pair, false));
}

void PeerPaths::follow(PortPair& pair, const PathNote& note, Instant now) {
  const auto connect = [&](LegStage next) {
    const int error = connect_leg(pair, note.pair_number, note.first_packet);
    error == 0 ? hand_over(pair, next, now) : note_closed(pair, failure_to_connect(error), now);
  };
  const auto is_in_the_way = [&](const PortPair& other) {
    return other.stage != LegStage::idle && other.shares_port_with(pair);
  };
  if (note.stage == LegStage::offered && !leads_ && pair.stage == LegStage::idle) {
    if (std::ranges::none_of(pairs_, is_in_the_way) && make_leg(pair, now)) {
      connect(LegStage::connected);
    }
  } else if (note.stage == LegStage::connected && pair.stage == LegStage::offered) {
    connect(LegStage::up);
  } else if (note.stage == LegStage::up && pair.stage == LegStage::connected) {
    enter(pair, LegStage::up, now);
    dispatcher_.post([link = link_, rail = pair.own_rail] { link->open_leg(rail); });
  } else if (note.stage == LegStage::drained && pair.is_handed_over) {
    drain(pair, now);
  } else if (note.stage == LegStage::closed) {
    pair.peer_closing = note;
    pair.stage == LegStage::closed ? settle(pair, now) : close(pair, now);
  }
}

bool PeerPaths::make_leg(PortPair& pair, Instant now) {
  try {
    pair.unconnected = std::make_shared<Leg>(supplies_, pair.own_rail,
                                             leg_timeout_seconds(surroundings_, has_many_paths()));
    if (pair.unconnected->pair.inline_bytes() < link_->inline_bytes()) {
      device_of(pair).throw_refusal("make a queue pair", ENOMEM);
    }
  } catch (const Error& error) {
    // No wait brings more locked memory.
    if (error.fault() == Fault::out_of_memory && !has_stage(LegStage::up)) give_up(error);
    note_closed(pair, {.failure = error.what()}, now);
    return false;
  }
  pair.own_note.pair_number = pair.unconnected->pair.number();
  pair.own_note.first_packet = pair.unconnected->pair.local().first_packet;
  return true;
}

// Returns an error number.
int PeerPaths::connect_leg(PortPair& pair, std::uint32_t pair_number, std::uint32_t first_packet) {
  QueuePairAddress remote = other_.rails[pair.peer_rail].address;
  remote.number = pair_number;
  remote.first_packet = first_packet;
  Leg& leg = *pair.unconnected;
  leg.peer_rail = pair.peer_rail;
  leg.spare_ends = pair.spare_ends;
  return leg.pair.try_connect(std::move(remote));
}

// The link gets the leg before the peer learns that it may send.
void PeerPaths::hand_over(PortPair& pair, LegStage stage, Instant now) {
  std::unique_lock lock(mutex_);
  if (is_link_closed_) {
    is_over_ = true;
    pair.unconnected.reset();
    return;
  }
  handed_over_.push_back(std::move(pair.unconnected));
  lock.unlock();
  enter(pair, stage, now);
  pair.is_handed_over = true;
  if (surroundings_.log && leads_) {
    dispatcher_.post(
        [&log = surroundings_.log, text = fmt::format("reaches {} from {}", format_ranks({peer_}),
                                                      describe(pair))] { log(text); });
  }
  dispatcher_.post([this, stage] {
    const std::shared_ptr<Leg> leg = next_handed_over();
    if (!leg) return;
    link_->take_leg(leg);
    if (stage == LegStage::up) link_->open_leg(leg->rail);
  });
}

std::shared_ptr<Leg> PeerPaths::next_handed_over() {
  const std::lock_guard lock(mutex_);
  if (handed_over_.empty()) return nullptr;
  std::shared_ptr<Leg> leg = std::move(handed_over_.front());
  handed_over_.pop_front();
  return leg;
}

void PeerPaths::drain(PortPair& pair, Instant now) {
  if (pair.stage > LegStage::up) return;
  enter(pair, LegStage::draining, now);
  dispatcher_.post([this, rail = pair.own_rail] { link_->drain_leg(rail, !leads_); });
}

void PeerPaths::close(PortPair& pair, Instant now) {
  if (pair.stage <= LegStage::offered) {
    note_closed(pair, {}, now);
  } else if (pair.stage <= LegStage::drained) {
    enter(pair, LegStage::closing, now);
    dispatcher_.post([link = link_, rail = pair.own_rail] { link->break_leg(rail, {}); });
  }
}

void PeerPaths::note_closed(PortPair& pair, const LegReport& report, Instant now) {
  pair.unconnected.reset();
  enter(pair, LegStage::closed, now);
  pair.own_note.messages_received = report.messages_received;
  pair.own_note.has_failed = !report.failure.empty();
  pair.own_note.lost_port = report.lost_port || !device_of(pair).is_active();
  pair.stuck_request = report.stuck_request;
  if (!report.failure.empty()) {
    pair.failure = report.failure;
    latest_failed_ = &pair;
    pair.heard_at.reset();
  }
  if (!pair.peer_closing) return;
  send(*latest_way_, note_on(pair, false));
  settle(pair, now);
}

// Both ends have closed, and this one knows it.
void PeerPaths::settle(PortPair& pair, Instant now) {
  const PathNote own = pair.last_closing = note_on(pair, false);
  const PathNote other = *pair.peer_closing;
  if (std::exchange(pair.is_handed_over, false)) {
    dispatcher_.post([link = link_, rail = pair.own_rail, count = other.messages_received] {
      link->settle_leg(rail, count);
    });
  }
  if (own.has_failed != 0 || other.has_failed != 0) {
    warn(pair);
    shun(pair, now);
    judge(pair, now);
    pair.is_silent = true;
    pair.heard_at.reset();
  }
  enter(pair, LegStage::idle, now);
  ++pair.epoch;
  pair.own_note = {};
  pair.peer_closing.reset();
  pair.has_warned = false;
  pair.up_at.reset();
}

}  // namespace ringrun::detail
