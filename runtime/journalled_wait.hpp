// How a wait gets into the journal, where the control thread finds it.
#pragma once

#include <cstdint>

#include "collectives/journal.hpp"
#include "transport/messaging/wait_loop.hpp"

namespace ringrun::detail {

// A number that changes when the rank gets anywhere by itself, or with one of the wait's peers.
std::uint64_t count_answers(const Messenger& messenger, const Wait& wait);

// The journal holds its Wait from when it stalls until it is answered. Traffic with ranks that it
// does not await only masks it. If that traffic keeps it from stalling, it gets there by looking
// at itself once in each round of the journal.
class JournalledWait : public WaitCondition {
 public:
  JournalledWait(const JournalledWait&) = delete;
  JournalledWait& operator=(const JournalledWait&) = delete;

  void stalled(std::chrono::steady_clock::time_point since) override;
  void resumed() override;

 protected:
  JournalledWait(const Messenger& messenger, Journal& journal)
      : messenger_(messenger), journal_(journal) {}
  ~JournalledWait() {
    if (state_ >= State::stalled) [[unlikely]] {
      forget();
    }
  }

  virtual Wait describe() = 0;

  // While the condition is not met.
  void look_in_new_round() {
    if (round_ != Journal::round()) [[unlikely]] {
      look();
    }
  }

 private:
  enum class State : std::uint8_t { young, looked_at, stalled, masked };

  void look();
  void record(Wait::TimePoint since, State state);
  bool is_answered() const;
  void forget() noexcept;

  const Messenger& messenger_;
  Journal& journal_;
  std::uint32_t round_ = Journal::round();
  State state_ = State::young;
  // Once it is in the journal, count_answers(). Before that, the rank's own movements.
  std::uint64_t count_ = 0;
  Wait::TimePoint unanswered_since_;
};

}  // namespace ringrun::detail
