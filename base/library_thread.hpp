#pragma once

#include <pthread.h>

#include <csignal>
#include <memory>
#include <thread>
#include <utility>

namespace ringrun::detail {

// Starts a thread that takes none of the program's signals, from its first instruction on.
template <typename... Arguments>
std::thread start_library_thread(Arguments&&... arguments) {
  sigset_t all;
  sigset_t saved;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &saved);  // a new thread inherits the mask
  const auto restore = [](const sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> at_exit(&saved, restore);
  return std::thread(std::forward<Arguments>(arguments)...);
}

}  // namespace ringrun::detail
