#include "runtime/trace/traced_call.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "base/log.hpp"
#include "runtime/trace/trace_ring.hpp"

namespace ringrun::detail {
namespace {

constexpr std::int64_t kLongestGapInPollsNs = 50'000;

TraceRing* own_ring = nullptr;  // never freed, since exit handlers may still make calls
thread_local std::int32_t own_thread_id = 0;
thread_local std::uint64_t latest_event_number = 0;

bool open_own_ring() noexcept try {
  const char* address = std::getenv(kTraceRingVariable);
  if (address == nullptr || *address == '\0') return false;
  own_ring = new TraceRing(TraceRing::open(address));
  return true;
} catch (const std::exception& error) {
  log_warning(fmt::format("the calls of pid {} are not traced: {}", ::getpid(), error.what()));
  return false;
}

}  // namespace

const bool TracedCall::is_tracing_ = open_own_ring();

TracedCall::TracedCall(std::string_view name, const TracedArguments& arguments,
                       CallKind kind) noexcept {
  is_within_ = true;
  if (own_thread_id == 0) own_thread_id = static_cast<std::int32_t>(::syscall(SYS_gettid));
  TraceEvent event{.begin_ns = trace_clock_ns(), .arguments = arguments, .thread = own_thread_id};
  name.copy(event.name.data(), event.name.size() - 1);
  TraceEvent* latest = kind == CallKind::poll ? own_ring->find(latest_event_number) : nullptr;
  if (latest != nullptr && latest->name == event.name && latest->calls < UINT32_MAX &&
      event.begin_ns - latest->end_ns <= kLongestGapInPollsNs) {
    latest->state = TraceEvent::State::unfinished;
    ++latest->calls;
  } else {
    latest_event_number = own_ring->add(event);
  }
}

TracedCall::~TracedCall() {
  is_within_ = false;
  TraceEvent* event = own_ring->find(latest_event_number);
  if (event == nullptr) return;
  event->end_ns = trace_clock_ns();
  std::atomic_signal_fence(std::memory_order_seq_cst);  // as in TraceRing::add()
  event->state = TraceEvent::State::finished;
}

}  // namespace ringrun::detail
