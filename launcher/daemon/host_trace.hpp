// A daemon's part of --trace: it holds its ranks' rings, and sends them once the ranks are gone.
//
// One clock_query is open at a time. The first few of the job and of its end compare the clocks.
// After that each follows a batch of events, and its answer is the credit for the next.
#pragma once

#include <optional>
#include <vector>

#include "launcher/daemon/clock_offset.hpp"
#include "launcher/daemon/protocol.hpp"
#include "launcher/process/spawn.hpp"
#include "runtime/control/wire/reactor.hpp"
#include "runtime/trace/trace_ring.hpp"

namespace ringrun::detail {

class HostTrace {
 public:
  explicit HostTrace(SendMessage send) : send_(std::move(send)) {}

  // Unless the plan asks for a trace, this and all the rest do nothing.
  void open(const HostPlan& plan);
  void give_ring(int local_rank, int descriptor_number, SpawnRequest& request) const;
  void note_end(int rank);
  void take_clock_answer(std::string_view bytes);

  // `then` runs, perhaps at once, when all is sent.
  void finish(control::Task then);
  void discard();  // the launcher is gone

 private:
  void proceed();
  void ask();
  void send_batch();
  std::uint64_t begin_rank();

  SendMessage send_;
  std::vector<int> ranks_;
  std::size_t capacity_ = 0;
  Descriptor file_;
  std::vector<std::int64_t> ended_at_ns_;  // by local rank; 0 until then

  std::optional<std::int64_t> asked_at_ns_;
  OffsetBounds at_start_, at_end_;
  OffsetBounds* asked_for_ = nullptr;
  control::Task on_finished_;

  std::size_t sent_ranks_ = 0;
  std::optional<TraceRing> ring_;  // of the rank that is being sent
  std::uint64_t sent_number_ = 0;
};

}  // namespace ringrun::detail
