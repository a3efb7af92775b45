#include "transport/verbs/background.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/descriptor.hpp"

namespace ringrun::detail {
namespace {

class BackgroundThread final : public Background {
 public:
  BackgroundThread(const std::vector<int>& descriptors, std::function<Instant()> step)
      : bell_(Descriptor::checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "create an eventfd")),
        step_(std::move(step)) {
    sources_.push_back({bell_.get(), POLLIN, 0});
    for (const int descriptor : descriptors) sources_.push_back({descriptor, POLLIN, 0});
    // The program's signals are for its own threads.
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto run = [](void* self) -> void* {
      static_cast<BackgroundThread*>(self)->run();
      return nullptr;
    };
    const int error = ::pthread_create(&thread_, nullptr, run, this);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error != 0) throw_system_error("start a thread", "check `ulimit -u`", error);
  }

  ~BackgroundThread() override {
    if (::getpid() != owner_) return;  // a forked child does not have the thread
    is_stopping_ = true;
    ::eventfd_write(bell_.get(), 1);
    ::pthread_join(thread_, nullptr);
  }

  void wake() noexcept override { ::eventfd_write(bell_.get(), 1); }

 private:
  void run() noexcept {
    using std::chrono::milliseconds;
    ::pthread_setname_np(::pthread_self(), "ringrun-rails");
    while (!is_stopping_) {
      const Instant due = step_();
      const milliseconds left = std::chrono::ceil<milliseconds>(due - Instant::clock::now());
      ::poll(
          sources_.data(), sources_.size(),
          due == Instant::max() ? -1 : std::clamp<milliseconds::rep>(left.count(), 0, INT32_MAX));
      eventfd_t count = 0;
      ::eventfd_read(bell_.get(), &count);
      for (pollfd& source : sources_) {
        if ((source.revents & (POLLERR | POLLHUP)) != 0) source.fd = -1;  // its device is gone
      }
    }
  }

  const pid_t owner_ = ::getpid();
  Descriptor bell_;
  std::function<Instant()> step_;
  std::vector<pollfd> sources_;
  std::atomic<bool> is_stopping_ = false;
  pthread_t thread_{};
};

}  // namespace

std::unique_ptr<Background> start_background_thread(const std::vector<int>& descriptors,
                                                    std::function<Instant()> step) {
  return std::make_unique<BackgroundThread>(descriptors, std::move(step));
}

}  // namespace ringrun::detail
