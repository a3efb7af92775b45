#pragma once

#include <pthread.h>

#include <csignal>

namespace ringrun::detail::control {

// A new thread inherits the mask. The program's signals must reach the program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

}  // namespace ringrun::detail::control
