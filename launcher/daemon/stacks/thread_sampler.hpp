// Copies a living thread's registers and the top of its stack, without its program noticing.
//
// ptrace stops the thread for a moment. That would make some system calls fail or return early, so
// a thread is stopped only while it runs its own code, is stopped already, or is in a call that the
// kernel resumes. Of any other, /proc gives two registers, which unwind most optimised code.
#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "runtime/control/rank/stack_note.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

struct ThreadSample {
  pid_t thread = 0;
  Descriptor memory{};  // of its process
  std::optional<control::Registers> registers{};
  std::string stack_top{};  // from the stack pointer up
  std::string obstacle{};   // why it has no registers, or only two

  // Opens `memory`, or sets `obstacle`.
  static ThreadSample open(pid_t thread);
  void copy_stack(const control::Registers& at);
};

class ThreadSampler {
 public:
  using OnSample = std::function<void(ThreadSample sample)>;

  explicit ThreadSampler(asio::io_context& io) : next_look_(io) {}

  // Answers later, and within about a second unless the thread cannot be scheduled.
  void sample(pid_t thread, OnSample on_sample);
  // Must see all that waitpid() reports. Returns true for a stop that it has caused.
  bool take_change(pid_t thread, int wait_status);

 private:
  struct Errand {
    ThreadSample sample;
    OnSample on_sample;
    control::Clock::time_point give_up_at;
    // When it was last seen to have slept.
    std::optional<std::uint64_t> sleeps{};
    std::uint64_t user_ticks = 0;
    bool is_traced = false;
  };

  void look();
  static bool look_at(Errand& errand);  // returns whether the sample is final
  static bool runs_own_code(Errand& errand, const std::string& status);

  control::Timer next_look_;
  std::list<Errand> errands_;
};

}  // namespace ringrun::detail
