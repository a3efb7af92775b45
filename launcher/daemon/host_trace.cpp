#include "launcher/daemon/host_trace.hpp"

#include <algorithm>

#include "runtime/control/wire/byte_order.hpp"

namespace ringrun::detail {
namespace {

constexpr int kClockQueries = 16;
constexpr std::size_t kTraceBatchEvents = 2048;

}  // namespace

void HostTrace::open(const HostPlan& plan) {
  if (plan.traced_calls <= 0) return;
  ranks_ = plan.ranks;
  capacity_ = plan.traced_calls;
  ended_at_ns_.resize(ranks_.size());
  file_ = TraceRing::make_file(static_cast<int>(ranks_.size()), capacity_);
  proceed();
}

void HostTrace::give_ring(int local_rank, int descriptor_number, SpawnRequest& request) const {
  request.environment.erase(kTraceRingVariable);  // of a job that this one runs in
  if (!file_) return;
  request.descriptors.emplace_back(descriptor_number, file_.get());
  request.environment[kTraceRingVariable] =
      TraceRing::address(file_, descriptor_number, local_rank, capacity_);
}

void HostTrace::note_end(int rank) {
  if (file_)
    ended_at_ns_.at(std::ranges::lower_bound(ranks_, rank) - ranks_.begin()) = trace_clock_ns();
}

void HostTrace::take_clock_answer(std::string_view bytes) {
  if (!asked_at_ns_ || bytes.size() != sizeof(std::uint64_t)) return;
  const auto answer_ns = static_cast<std::int64_t>(control::take_number<std::uint64_t>(bytes));
  if (asked_for_ != nullptr) asked_for_->narrow(*asked_at_ns_, answer_ns, trace_clock_ns());
  asked_at_ns_.reset();
  proceed();
}

void HostTrace::finish(control::Task then) {
  on_finished_ = std::move(then);
  proceed();
}

void HostTrace::discard() {
  file_.reset();
  asked_at_ns_.reset();
  proceed();
}

void HostTrace::proceed() {
  if (asked_at_ns_) return;
  if (!file_ || sent_ranks_ == ranks_.size()) {
    if (on_finished_) std::exchange(on_finished_, {})();
    return;
  }
  asked_for_ = on_finished_ ? &at_end_ : &at_start_;
  if (asked_for_->answers < kClockQueries) return ask();
  asked_for_ = nullptr;
  if (!on_finished_) return;
  send_batch();
  ask();
}

void HostTrace::ask() {
  asked_at_ns_ = trace_clock_ns();
  send_({MessageType::clock_query});
}

// Returns the number of its last event that was overwritten.
std::uint64_t HostTrace::begin_rank() {
  ring_.emplace(file_, static_cast<int>(sent_ranks_), capacity_);
  const std::uint64_t dropped = ring_->last_number() - std::min(ring_->last_number(), capacity_);
  std::string bytes;
  control::append_number(bytes, dropped);
  const std::int64_t error_us = (ClockOffset(at_start_, at_end_).error_ns() + 999) / 1000;
  send_({MessageType::trace_head, ranks_[sent_ranks_],
         static_cast<int>(std::min<std::int64_t>(error_us, INT32_MAX)), 0, bytes});
  return dropped;
}

void HostTrace::send_batch() {
  const ClockOffset offset(at_start_, at_end_);
  for (std::size_t room = kTraceBatchEvents; room > 0 && sent_ranks_ < ranks_.size();) {
    if (!ring_) sent_number_ = begin_rank();
    const std::int64_t ended_at_ns = ended_at_ns_[sent_ranks_];
    std::string bytes;
    for (; room > 0 && sent_number_ < ring_->last_number(); --room) {
      const TraceEvent* found = ring_->find(++sent_number_);
      if (found == nullptr) continue;
      TraceEvent event = *found;
      if (event.state != TraceEvent::State::finished) event.end_ns = ended_at_ns;
      // The rank could write anything there.
      event.begin_ns = std::clamp<std::int64_t>(event.begin_ns, 0, at_end_.taken_at_ns);
      event.end_ns = std::clamp(event.end_ns, event.begin_ns, at_end_.taken_at_ns);
      event.begin_ns = offset.to_launchers_ns(event.begin_ns);
      event.end_ns = offset.to_launchers_ns(event.end_ns);
      bytes.append(reinterpret_cast<const char*>(&event), sizeof event);
    }
    if (!bytes.empty()) send_({MessageType::trace_calls, ranks_[sent_ranks_], 0, 0, bytes});
    if (sent_number_ < ring_->last_number()) return;
    ring_.reset();
    ++sent_ranks_;
  }
}

}  // namespace ringrun::detail
