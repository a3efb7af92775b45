#pragma once

#include <csignal>
#include <functional>
#include <utility>
#include <vector>

#include "launcher/process/spawn.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// Turns signals into calls on the event loop's thread. A process has one at a time, and gets its
// old handlers back afterwards.
class SignalWatch {
 public:
  SignalWatch(asio::io_context& io, const std::vector<int>& numbers,
              std::function<void(int number)> on_signal);
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

 private:
  void deliver();

  control::Watch caught_;
  std::function<void(int)> on_signal_;
  std::vector<std::pair<int, struct sigaction>> old_actions_;
  sigset_t old_mask_{};
};

bool is_ignored(int signal_number);

}  // namespace ringrun::detail
