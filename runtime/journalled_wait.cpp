#include "runtime/journalled_wait.hpp"

#include <utility>

namespace ringrun::detail {

std::uint64_t count_answers(const Messenger& messenger, const Wait& wait) {
  std::uint64_t count = messenger.own_movements();
  for (const int peer : wait.peers) count += messenger.movements_with(peer);
  return count;
}

void JournalledWait::stalled(std::chrono::steady_clock::time_point since) {
  if (state_ == State::masked && is_answered()) state_ = State::young;
  record(since, State::stalled);
}

void JournalledWait::resumed() {
  if (is_answered()) return forget();
  state_ = State::masked;
  journal_.amend_wait([](Wait& wait) { wait.quiet_since = Wait::kNotQuiet; });
}

// A call cannot describe itself just after one of its parts has ended, so this waits for a round
// in which none has.
[[gnu::noinline]] void JournalledWait::look() {
  round_ = Journal::round();
  if (state_ == State::stalled) return;
  if (state_ == State::masked && is_answered()) forget();
  if (state_ == State::masked ||
      (state_ == State::looked_at && count_ == messenger_.own_movements()))
    return record(std::chrono::steady_clock::now(), State::masked);
  state_ = State::looked_at;
  count_ = messenger_.own_movements();
}

// A masked wait is described anew, since other ranks may have told it whom it waits for now.
void JournalledWait::record(Wait::TimePoint since, State state) {
  Wait wait = describe();
  if (state_ != State::masked || count_ != count_answers(messenger_, wait))
    unanswered_since_ = since;
  wait.since = unanswered_since_;
  wait.quiet_since = state == State::masked ? Wait::kNotQuiet : since;
  wait.takes_frames = true;
  journal_.set_wait(std::move(wait));
  state_ = state;
  journal_.amend_wait([this](const Wait& kept) { count_ = count_answers(messenger_, kept); });
}

// Outsiders are not among the journal's peers, so any traffic may be their answer.
bool JournalledWait::is_answered() const {
  bool answered = true;
  journal_.amend_wait([&](const Wait& wait) {
    answered = !wait.outsiders.empty() || count_ != count_answers(messenger_, wait);
  });
  return answered;
}

[[gnu::noinline]] void JournalledWait::forget() noexcept {
  state_ = State::young;
  journal_.set_wait(std::nullopt);
}

}  // namespace ringrun::detail
