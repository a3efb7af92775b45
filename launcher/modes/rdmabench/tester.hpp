// The queue pairs and buffers at one end of a measurement, and the loops that drive them.
// Both ends make the same calls in the same order.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/mapping.hpp"
#include "launcher/modes/rdmabench/lockstep.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail {

enum class RdmaOp : std::uint8_t { write, read, send };
inline constexpr std::array<std::string_view, 3> kRdmaOpNames{"write", "read", "send"};
inline std::string_view name_of(RdmaOp op) { return kRdmaOpNames.at(static_cast<std::size_t>(op)); }

struct TesterShape {
  std::size_t most_bytes = 0;  // of one message
  std::uint32_t depth = 128;   // requests in flight on each queue pair
  std::uint32_t queue_pairs = 1;
};

// Which end posts the requests. A read's data goes the other way.
enum class Initiator : std::uint8_t { leader, follower, both };

struct Burst {
  RdmaOp op;
  std::size_t bytes;
  Initiator initiator;
  std::uint64_t messages = 0;  // of each end that posts
};

class RdmaTester {
 public:
  // Connects, and proves the path both ways.
  RdmaTester(const VerbsSettings& settings, const TesterShape& shape, Lockstep& lockstep);

  const RdmaPort& port() const noexcept { return device_.port(); }
  const QueuePair& first_pair() const noexcept { return qps_.front().pair; }

  // Each of the following returns the same value at both ends.

  // Seconds from the first post until every message is known to have arrived.
  double time_stream(const Burst& burst);
  // One message at a time: half the round trip of a write or a send, and the whole of a read's.
  // The times themselves stay with the leader.
  double time_pings(const Burst& burst, std::vector<double>& times_us);
  // Sends messages that differ, each to a slot of its own, and returns how many arrived wrong.
  std::uint64_t count_wrong(const Burst& burst);
  // The most messages that count_wrong() takes.
  std::uint64_t slots(std::size_t bytes) const noexcept;
  // The sum of both ends' values, for a time that only one of them has taken.
  double agree_on_seconds(double own_seconds);

 private:
  using Clock = std::chrono::steady_clock;

  struct QpState {  // a queue pair and its share of a burst
    QueuePair pair;
    std::uint64_t to_send = 0;
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    std::uint64_t to_receive = 0;
    std::uint64_t receives_posted = 0;
    std::uint64_t received = 0;

    bool is_done() const noexcept { return completed == to_send && received == to_receive; }
  };

  void connect(QpState& qp);
  bool posts(Initiator initiator, bool leader) const noexcept;
  bool leads() const noexcept { return lockstep_.partner().leads; }
  QpState& signal_qp() noexcept { return qps_.back(); }
  std::size_t slot_offset(std::size_t qp, std::uint64_t message) const noexcept;

  void prepare(const Burst& burst, std::size_t qps, std::uint64_t slots, bool needs_receives);
  void expect_signals(std::uint64_t count);
  void signal();
  void post_receives(std::size_t qp);
  void post_message(std::size_t qp, ibv_wr_opcode opcode, bool signalled);
  void post_stream(std::size_t qp, std::uint32_t signal_interval);
  void take_completions();
  double stream();
  void fence(Initiator initiator);
  std::uint64_t sum_of_both_ends(std::uint64_t own);

  Lockstep& lockstep_;
  TesterShape shape_;
  std::uint32_t receive_depth_;
  Device device_;
  std::size_t half_bytes_;  // the sources, and after them as much for the destinations
  Mapping memory_;
  MemoryRegion region_;
  CompletionQueue completions_;
  std::vector<QpState> qps_;  // the last one only signals the start and end of two-way bursts
  RemoteMemory peer_memory_;

  Burst burst_{};
  std::size_t busy_qps_ = 0;
  std::uint64_t slots_in_use_ = 1;
  std::uint64_t checks_ = 0;
};

}  // namespace ringrun::detail
