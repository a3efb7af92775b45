// A part of a wait in which nothing moves. It goes on the meter when it is destroyed.
#pragma once

#include "transport/messaging/messenger.hpp"
#include "transport/messaging/wait_meter.hpp"

namespace ringrun::detail {

class IdleStretch {
 public:
  using Clock = WaitMeter::Clock;

  // Shorter ones are the latency of links and the gaps in a pipeline, and say nothing of a peer.
  static constexpr std::chrono::microseconds kShortest{50};

  // Without a meter it only lets other threads see what ends their waits.
  IdleStretch(Messenger& messenger, WaitMeter* meter, Clock::time_point since) noexcept;
  IdleStretch(const IdleStretch&) = delete;
  IdleStretch& operator=(const IdleStretch&) = delete;
  ~IdleStretch();

  void pass(Drain drain);
  // It ends at the last time that it is given. The pass that ends it may be long, and is work.
  void extend(Clock::time_point now) noexcept { until_ = now; }
  void fall_asleep() noexcept;
  void wake_up() noexcept;

 private:
  void cancel() noexcept;

  Messenger& messenger_;
  WaitMeter* meter_;
  const bool is_main_threads_;
  const std::uint64_t movements_;
  const Clock::time_point since_;
  Clock::time_point until_;
  std::optional<Clock::duration> run_delay_at_sleep_;
  Clock::duration slept_{};  // certainly not in line for a CPU
};

}  // namespace ringrun::detail
