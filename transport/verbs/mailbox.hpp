// The notes by which two ranks open and close legs. They travel as unreliable datagrams, which need
// no connection and so survive its failure. One that arrives also proves its path.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "base/mapping.hpp"
#include "transport/verbs/address.hpp"
#include "transport/verbs/device.hpp"
#include "transport/verbs/route_maker.hpp"

namespace ringrun::detail {

// How far one end has come with the leg between two ports.
enum class LegStage : std::uint8_t {
  idle,       // there is none. A note that says so is a probe
  offered,    // the leader has made its queue pair
  connected,  // the follower has connected its own
  up,
  draining,  // it makes room for a better one, and the owner's thread is to post no more on it
  drained,   // the leader's has stopped, and all that it posted is acknowledged
  closing,   // the owner's thread has been told to destroy it
  closed,    // it has done that, and the count of messages is final
  gone,      // the whole link is closed
};

// It travels as its bytes, since the ranks of a job run one release on one byte order.
struct PathNote {
  std::uint64_t token;  // from the recipient's offer
  std::uint32_t epoch;  // how many legs these two ports had before
  std::uint32_t pair_number;
  std::uint32_t first_packet;
  std::uint32_t messages_received;
  std::uint8_t sent_from;    // the sender's rail that the note itself left by
  std::uint8_t sender_rail;  // these two are the ends of the leg
  std::uint8_t recipient_rail;
  LegStage stage;
  std::uint8_t asks;  // for a note in return
  std::uint8_t has_failed;
  std::uint8_t lost_port;
  std::uint8_t padding;
};

// Serves one partition of one port. One thread uses it at a time.
class Mailbox {
 public:
  Mailbox(Device& device, const Partition& partition, RouteMaker& route_maker);

  std::uint32_t number() const noexcept { return pair_->qp_num; }
  // After take_notes(), it is readable when there may be more.
  int descriptor() const noexcept { return completions_.descriptor(); }

  // The note may be lost. Returns false if the path is known not to work. A path that has
  // worked gets its route before others.
  bool send(const Path& path, bool has_worked, std::uint32_t peer_mailbox, const PathNote& note);
  std::vector<PathNote> take_notes();

 private:
  struct Route {
    VerbsOwner<ibv_ah> handle;
    Instant next_try{};  // if there is none
    bool is_ordered = false;
    std::vector<std::pair<std::uint32_t, PathNote>> waiting;  // with their mailboxes
  };
  using RouteKey = std::tuple<int, std::array<std::uint8_t, 16>, std::uint16_t>;

  int start();  // returns an error number
  void post_receive(std::uint64_t block);
  void read_completions();
  void restart_if_broken();
  Route& route_to(const Path& path, bool has_worked);
  void take_route(Route& route, VerbsOwner<ibv_ah> handle);
  bool post_note(ibv_ah* route, std::uint32_t peer_mailbox, const PathNote& note);

  Device& device_;
  RouteMaker& route_maker_;
  const std::uint16_t partition_index_;
  Mapping memory_;
  MemoryRegion region_;
  CompletionQueue completions_;
  std::map<RouteKey, std::shared_ptr<Route>> routes_;
  bool are_routes_stale_ = false;
  VerbsOwner<ibv_qp> pair_;
  std::uint32_t sends_posted_ = 0;
  std::uint32_t sends_completed_ = 0;
  bool is_broken_ = false;
  std::vector<PathNote> notes_;
};

}  // namespace ringrun::detail
