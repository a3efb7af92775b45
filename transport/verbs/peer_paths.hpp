// The pairs of ports that one link could use, and the legs on them. peer_paths.cpp opens and closes
// a leg with the peer, peer_paths_notes.cpp tells the peer, and peer_paths_choice.cpp decides where
// legs go and when to give up.
//
// One end leads. It probes the best pairs that share no port, and offers a leg on each that
// answers. Either end may close a leg. Each destroys its queue pair, and only then says how many
// messages came by it. So nothing of the old leg can land later, and the other end knows exactly
// what to send again. A note tells a state and is repeated until it is answered, so notes may be
// lost, doubled or late.
//
// A leg that only makes room for a better one loses nothing. The leader stops posting on it, and
// says when all is acknowledged. The follower then does the same, and closes it.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "transport/verbs/leg.hpp"
#include "transport/verbs/mailbox.hpp"
#include "transport/verbs/offer.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail {

class Dispatcher;
class Pathfinder;
class VerbsLink;

// How long a leg's device tries a request. With nowhere else to go it tries for longer, since that
// needs no call at either end.
double leg_timeout_seconds(const VerbsSurroundings& surroundings, bool has_other_paths) noexcept;

class PeerPaths {
 public:
  // Throws if no two ports have a path in common.
  PeerPaths(LegSupplies supplies, LinkOffer own, LinkOffer other, int peer,
            const VerbsSurroundings& surroundings, Pathfinder& pathfinder, Dispatcher& dispatcher);

  std::uint64_t token() const noexcept { return own_.token; }
  bool has_many_paths() const noexcept { return pairs_.size() > 1; }
  std::uint32_t max_message_bytes() const noexcept;
  std::string describe() const;
  // Hands itself to the pathfinder. If both offers have one rail, they name the first leg.
  void start(VerbsLink& link, std::shared_ptr<Leg> first_leg);

  // For the owner's thread.
  void report(std::size_t rail, LegReport report);
  void report_drained(std::size_t rail);
  // Returns the legs that were on their way to the link. No other follows.
  std::deque<std::shared_ptr<Leg>> report_link_closed();

  // For the pathfinder's thread. tend() follows each note and report, and says when it is next due.
  void take(const PathNote& note, std::size_t rail, Instant now);
  Instant tend(Instant now);

 private:
  using Duration = Instant::duration;

  static constexpr std::chrono::milliseconds kFirstPause{20};
  static constexpr std::chrono::milliseconds kLongestPause{500};
  static constexpr std::chrono::seconds kFreshFor{1};  // the proof that a path works

  struct PortPair {
    std::size_t own_rail;
    std::size_t peer_rail;
    Path path;
    Mailbox* mailbox;
    std::uint32_t peer_mailbox;
    int spare_ends;
    bool has_same_place;

    LegStage stage = LegStage::idle;
    std::uint32_t epoch = 0;
    Instant since{};                     // in this stage
    std::shared_ptr<Leg> unconnected{};  // until the link gets it
    bool is_handed_over = false;
    std::optional<Instant> up_at{};
    std::optional<std::uint64_t> stuck_request{};
    PathNote own_note{};      // of this epoch's leg
    PathNote last_closing{};  // of the one before, for a peer that missed it
    std::optional<PathNote> peer_closing{};
    std::string failure{};

    Instant sent_at{};
    Duration pause{};  // before the next note
    std::optional<Instant> heard_at{};
    bool is_silent = false;
    bool has_worked = false;
    bool has_warned = false;  // of this epoch's leg
    Duration penalty{};       // grows while its legs fail soon
    Instant shunned_until{};

    bool shares_port_with(const PortPair& other) const noexcept {
      return this != &other && (own_rail == other.own_rail || peer_rail == other.peer_rail);
    }
  };

  struct Streak {  // of legs that failed
    int legs = 0;
    Instant since{};
  };

  PortPair make_port_pair(std::size_t own_rail, std::size_t peer_rail);
  PortPair* find(std::size_t own_rail, std::size_t peer_rail) noexcept;
  bool has_stage(LegStage stage) const noexcept;
  const Device& device_of(const PortPair& pair) const noexcept;
  std::string describe(const PortPair& pair) const;

  // The life of a leg
  void enter(PortPair& pair, LegStage stage, Instant now);
  void follow(PortPair& pair, const PathNote& note, Instant now);
  bool make_leg(PortPair& pair, Instant now);
  int connect_leg(PortPair& pair, std::uint32_t pair_number, std::uint32_t first_packet);
  void hand_over(PortPair& pair, LegStage stage, Instant now);
  std::shared_ptr<Leg> next_handed_over();
  void drain(PortPair& pair, Instant now);
  void close(PortPair& pair, Instant now);
  void note_closed(PortPair& pair, const LegReport& report, Instant now);
  void settle(PortPair& pair, Instant now);

  // Notes
  PathNote note_on(const PortPair& pair, bool asks) const noexcept;
  bool send(const PortPair& way, PathNote note);
  bool is_due(PortPair& pair, Duration longest_pause, Instant now);
  void repeat_note(PortPair& pair, Instant now);
  void wake_at(Instant time) noexcept { due_ = std::min(due_, time); }

  // Choices
  void choose(Instant now);
  bool pursue(PortPair& pair, Instant now);
  void probe(PortPair& pair, Instant now);
  void probe_all_again(Instant now);
  void shun(PortPair& pair, Instant now);
  void judge(const PortPair& pair, Instant now);
  void watch_silence(Instant now);
  void warn(PortPair& pair);
  void give_up_on_peer(const PortPair& pair, const std::string& after_what);
  void give_up(const Error& error);

  const LegSupplies supplies_;
  const LinkOffer own_;
  const LinkOffer other_;
  const int peer_;
  const VerbsSurroundings& surroundings_;
  const std::string peer_host_;
  const Duration host_timeout_;
  Pathfinder& pathfinder_;
  Dispatcher& dispatcher_;
  VerbsLink* link_ = nullptr;
  const bool leads_;
  std::vector<PortPair> pairs_;  // the best first

  Instant due_{};
  bool has_greeted_ = false;
  bool is_over_ = false;
  PortPair* latest_way_ = nullptr;  // by which the peer was last heard
  std::size_t next_way_ = 0;
  PortPair* latest_failed_ = nullptr;
  std::optional<Instant> troubled_at_;  // the latest tend(), while the link needs an answer
  Duration silence_{};
  Instant offers_from_{};
  Streak unopened_;
  Streak stuck_;  // with this request
  std::optional<std::uint64_t> stuck_request_;

  // Shared with the owner's thread.
  std::mutex mutex_;
  std::deque<std::shared_ptr<Leg>> handed_over_;
  bool is_link_closed_ = false;
};

}  // namespace ringrun::detail
