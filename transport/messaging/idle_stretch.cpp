#include "transport/messaging/idle_stretch.hpp"

#include <algorithm>

namespace ringrun::detail {

[[gnu::noinline]] IdleStretch::IdleStretch(Messenger& messenger, WaitMeter* meter,
                                           Clock::time_point since) noexcept
    : messenger_(messenger),
      meter_(meter),
      is_main_threads_(meter != nullptr && meter->is_main_thread()),
      movements_(messenger.movements()),
      since_(since),
      until_(since) {
  if (is_main_threads_) meter_->begin_wait(since);
}

[[gnu::noinline]] IdleStretch::~IdleStretch() {
  if (until_ - since_ < kShortest) cancel();
  if (meter_ == nullptr) return;
  meter_->end_wait({since_, until_, until_ - since_ - slept_, messenger_.mover_after(movements_)});
}

void IdleStretch::cancel() noexcept {
  if (meter_ != nullptr && is_main_threads_) meter_->cancel_wait();
  meter_ = nullptr;
}

[[gnu::noinline]] void IdleStretch::pass(Drain drain) {
  // What a rank's own GPU does is that rank's work.
  if (messenger_.pass_and_note_mover(drain).wants_polling) cancel();
}

[[gnu::noinline]] void IdleStretch::fall_asleep() noexcept {
  // By then two system calls add next to nothing.
  constexpr std::chrono::microseconds kLongStretch{500};
  if (meter_ != nullptr && is_main_threads_ && until_ - since_ >= kLongStretch)
    run_delay_at_sleep_ = meter_->run_delay();
}

[[gnu::noinline]] void IdleStretch::wake_up() noexcept {
  const Clock::time_point fell_asleep_at = std::exchange(until_, Clock::now());
  if (const auto before = std::exchange(run_delay_at_sleep_, std::nullopt)) {
    slept_ +=
        std::max(until_ - fell_asleep_at - (meter_->run_delay() - *before), Clock::duration{});
  }
}

}  // namespace ringrun::detail
