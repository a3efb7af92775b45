#include "base/descriptor_limit.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/select.h>

#include <algorithm>
#include <atomic>

namespace ringrun::detail {
namespace {

std::atomic<rlim_t> soft_limit_before_raise{0};  // 0: it was never raised

rlimit current_descriptor_limit() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

void raise_descriptor_limit() noexcept {
  rlimit limit = current_descriptor_limit();
  if (limit.rlim_cur == limit.rlim_max) return;
  soft_limit_before_raise = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void restore_descriptor_limit() noexcept {
  rlimit limit = current_descriptor_limit();
  limit.rlim_cur = soft_limit_before_raise;
  if (limit.rlim_cur != 0) ::setrlimit(RLIMIT_NOFILE, &limit);
}

void make_room_for_descriptors(int count) noexcept {
  const Descriptor first_free(::eventfd(0, EFD_CLOEXEC));
  if (!first_free || rlim_t(first_free.get()) + count > current_descriptor_limit().rlim_cur) {
    raise_descriptor_limit();
  }
}

Descriptor open_one_of_many(const std::function<int()>& open) {
  Descriptor opened(open());
  if (!opened && errno == EMFILE) {
    raise_descriptor_limit();
    opened.reset(open());
  }
  if (!opened) return opened;

  // The kernel gives the lowest free number, so all below it are in use.
  const auto number = static_cast<rlim_t>(opened.get());
  const rlim_t soft_limit = current_descriptor_limit().rlim_cur;
  if (2 * number < std::min<rlim_t>(soft_limit, FD_SETSIZE)) return opened;
  Descriptor moved(::fcntl(opened.get(), F_DUPFD_CLOEXEC, FD_SETSIZE));
  if (!moved) {
    raise_descriptor_limit();
    moved.reset(::fcntl(opened.get(), F_DUPFD_CLOEXEC, FD_SETSIZE));
  }
  return std::move(moved ? moved : opened);
}

}  // namespace ringrun::detail
