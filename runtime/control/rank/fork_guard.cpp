#include "runtime/control/rank/fork_guard.hpp"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <vector>

namespace ringrun::detail::control {
namespace {

struct ForkRegistry {
  std::mutex mutex;  // held across fork, so that the child sees a whole list
  std::vector<int> descriptors;
};

// Never destroyed: a control thread may outlive main.
ForkRegistry& fork_registry() {
  static ForkRegistry* const registry = [] {
    ::pthread_atfork([] { fork_registry().mutex.lock(); }, [] { fork_registry().mutex.unlock(); },
                     [] {
                       for (const int fd : fork_registry().descriptors) ::close(fd);
                       fork_registry().descriptors.clear();
                       fork_registry().mutex.unlock();
                     });
    return new ForkRegistry;
  }();
  return *registry;
}

}  // namespace

void close_on_fork(int descriptor) {
  const std::lock_guard lock(fork_registry().mutex);
  fork_registry().descriptors.push_back(descriptor);
}

void forget_close_on_fork(int descriptor) {
  const std::lock_guard lock(fork_registry().mutex);
  std::erase(fork_registry().descriptors, descriptor);
}

}  // namespace ringrun::detail::control
