// The notes by which two ranks open and close legs. They travel as unreliable datagrams, which need
// no connection and so survive its failure. One that arrives also proves its path.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "base/mapping.hpp"
#include "transport/verbs/address.hpp"
#include "transport/verbs/device.hpp"

namespace ringrun::detail {

// How far one end has come with the leg between two ports.
enum class LegStage : std::uint8_t {
  idle,       // there is none. A note that says so is a probe
  offered,    // the leader has made its queue pair
  connected,  // the follower has connected its own
  up,
  closing,  // the owner's thread has been told to destroy it
  closed,   // it has done that, and the count of messages is final
  gone,     // the whole link is closed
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
  std::uint8_t was_unanswered;
};

// Serves one partition of one port. One thread uses it at a time.
class Mailbox {
 public:
  Mailbox(Device& device, const Partition& partition);

  std::uint32_t number() const noexcept { return pair_->qp_num; }
  // After take_notes(), it is readable when there may be more.
  int descriptor() const noexcept { return completions_.descriptor(); }

  // The note may be lost. Returns false if the path is known not to work. On RoCE, the first note
  // to a host that does not answer can block for a second.
  bool send(const Path& path, std::uint32_t peer_mailbox, const PathNote& note);
  std::vector<PathNote> take_notes();

 private:
  struct Route {
    VerbsOwner<ibv_ah> handle;
    Instant next_try{};  // if there is none
  };
  using RouteKey = std::tuple<int, std::array<std::uint8_t, 16>, std::uint16_t>;

  int start();  // returns an error number
  void post_receive(std::uint64_t block);
  void read_completions();
  void restart_if_broken();
  ibv_ah* route_to(const Path& path);

  Device& device_;
  const std::uint16_t partition_index_;
  Mapping memory_;
  MemoryRegion region_;
  CompletionQueue completions_;
  std::map<RouteKey, Route> routes_;
  bool are_routes_stale_ = false;
  VerbsOwner<ibv_qp> pair_;
  std::uint32_t sends_posted_ = 0;
  std::uint32_t sends_completed_ = 0;
  bool is_broken_ = false;
  std::vector<PathNote> notes_;
};

}  // namespace ringrun::detail
