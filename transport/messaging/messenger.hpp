// A rank's peers and transports, and one pass of progress over those that are active.
#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "transport/messaging/activity.hpp"
#include "transport/messaging/loopback.hpp"
#include "transport/messaging/lost_link.hpp"
#include "transport/messaging/peer.hpp"
#include "transport/messaging/wait_meter.hpp"

namespace ringrun::detail {

class Messenger;

// Brings up links, whichever end wants one first.
class Connector {
 public:
  virtual ~Connector() = default;
  // Leads to Messenger::attach, at once or in a later poll().
  virtual void connect(Messenger& messenger, int rank) = 0;
  // Also throws the verdict once the job has failed. A pass calls it only if it has news.
  virtual void poll(Messenger& messenger) = 0;
  // Ends the link to a rank that is lost, if there is one, and takes back what it holds.
  virtual void write_off(int /*rank*/) {}
  bool has_news() const noexcept { return has_news_.load(std::memory_order_relaxed); }

 protected:
  std::atomic<bool> has_news_{false};
};

class Messenger {
 public:
  Messenger(int own_rank, int ranks, Connector& connector);
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;

  void add_transport(Transport& transport) { transports_.push_back(&transport); }
  const std::vector<Transport*>& transports() const noexcept { return transports_; }
  void attach(int rank, Link& link, const FlowLimits& limits);
  // For processes of other worlds, which come and go. No pass may be under way, beyond the
  // connector's poll.
  void add_ranks(int count) { peers_.resize(peers_.size() + count); }
  void retire(int rank);

  // By world rank. First use starts to connect; traffic waits until the link is up.
  Peer& peer(int rank) { return peers_[rank] ? *peers_[rank] : connect(rank); }
  Matcher& matcher() noexcept { return commons_.matcher; }
  void forget(std::uint64_t context);
  std::vector<FreedNotice>& freed_notices() noexcept { return commons_.freed_notices; }
  // Null until the rank makes its first window.
  std::unique_ptr<WindowHandler>& window_handler() noexcept { return commons_.window_handler; }
  // The world ranks whose links are still coming up.
  std::vector<int> connecting_ranks() const { return {connecting_.begin(), connecting_.end()}; }

  void start(Activity& activity) { activities_.push_back(&activity); }

  void pass(Drain drain) {
    if (poll()) advance(drain);
  }
  // A pass for a rank that has been idle for a while. It also notes what moves.
  struct NotedPass {
    bool wants_polling = false;  // this pass has called poll_again_soon()
  };
  NotedPass pass_and_note_mover(Drain drain);
  // What such a pass has noted since movements() was at this count.
  Mover mover_after(std::uint64_t movements) const noexcept {
    return movements_at_mover_ > movements ? mover_ : Mover{};
  }
  // A pass and a flush().
  void pass_and_flush(Drain drain) {
    if (!poll()) return;
    advance(drain);
    flush();
  }
  // Stops the activity for good. Frames for its context's streams are then taken as unexpected.
  void abandon(Activity& activity, std::uint64_t context);
  // These are in messenger_interruptions.cpp. No pass may be under way for the first two, beyond
  // the connector's poll.
  // No activity may still await a frame of these ranks. Their whole messages can still be received.
  void lose(const std::vector<int>& ranks);
  // Interrupts the messages of a context, now and from now on. For the collective space, its
  // streams' frames are dropped too.
  void close_context(std::uint64_t context, Interruption why);
  bool is_lost(int rank) const noexcept { return peers_[rank] && peers_[rank]->is_lost(); }
  // The world ranks whose links may still use a buffer of the context's collectives.
  std::vector<int> ranks_using_buffers_of(std::uint64_t context);
  // Once this holds, a message must begin with start_with_care().
  bool has_interruptions() const noexcept { return has_interruptions_; }
  void start_with_care(TaggedRequest& transfer, bool is_send, int rank);
  // Why a receive from `rank`, or from kAny, should not wait for a message.
  Interruption obstacle_to_receive(std::uint64_t context, int rank) const;

  // For an activity: whether this pass is one of a rank that has nothing else to do.
  bool is_idle() const noexcept { return is_idle_; }
  // For an activity that awaits what no descriptor signals, such as a GPU: the wait loop then
  // sleeps only briefly after this pass.
  void poll_again_soon() noexcept { commons_.wants_polling = true; }
  bool take_wish_for_polling() noexcept { return std::exchange(commons_.wants_polling, false); }
  // Wakes sleeping peers that were sent something since the last pass.
  void flush() {
    for (Transport* transport : transports_) transport->flush();
  }
  void note_movement() noexcept {
    ++commons_.movements;
    ++own_movements_;
  }
  std::uint64_t movements() const noexcept { return commons_.movements; }
  // Those of calls and activities, as opposed to a peer's frames.
  std::uint64_t own_movements() const noexcept { return own_movements_; }
  std::uint64_t movements_with(int rank) const noexcept {
    return rank >= 0 && peers_[rank] ? peers_[rank]->movements() : 0;
  }

  // After this nothing touches a caller's buffer, and no pass may follow.
  void close() noexcept;

 private:
  Peer& connect(int rank);
  // The two halves of a pass. The first returns whether the second has anything to do.
  bool poll();
  void advance(Drain drain);
  template <typename Run>
  void advance_each(Drain drain, Run run);

  Connector& connector_;
  bool is_idle_ = false;
  bool has_interruptions_ = false;
  std::uint64_t own_movements_ = 0;
  PeerCommons commons_;
  LoopbackLink loopback_{commons_.pool};
  LostLink lost_link_;
  int own_rank_;
  std::vector<std::unique_ptr<Peer>> peers_;
  std::set<int> connecting_;
  std::vector<Transport*> transports_;
  std::vector<Activity*> activities_;
  Mover mover_;
  std::uint64_t movements_at_mover_ = 0;
};

inline bool Messenger::poll() {
  if (connector_.has_news()) [[unlikely]] {
    connector_.poll(*this);
  }
  bool moved = false;
  for (Transport* transport : transports_) moved |= transport->poll();
  if (moved) ++commons_.movements;
  return moved || !commons_.active_peers.empty() || !activities_.empty();
}

}  // namespace ringrun::detail
