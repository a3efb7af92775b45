#include "launcher/streams/input_source.hpp"

#include <poll.h>

#include <algorithm>

#include "launcher/process/pipe_ends.hpp"

namespace ringrun::detail {

void InputSource::read(std::function<void(std::string_view)> on_bytes) {
  worker_.run([this] { wait_for_bytes(); },
              [this, on_bytes = std::move(on_bytes)] { on_bytes(bytes_); });
}

void InputSource::wait_for_bytes() {
  constexpr int kBackgroundRetryMs = 250;
  bytes_.resize(kPipeBytes);
  ssize_t count = -1;
  while (!worker_.is_stopping() && (count = ::read(STDIN_FILENO, bytes_.data(), kPipeBytes)) < 0) {
    if (errno == EAGAIN) {
      pollfd input{STDIN_FILENO, POLLIN, 0};
      ::poll(&input, 1, -1);
    } else if (errno == EIO && ::tcgetpgrp(STDIN_FILENO) > 0) {
      // The job is in the background, and no signal says when `fg` brings a running job back.
      ::poll(nullptr, 0, kBackgroundRetryMs);
    } else if (errno != EINTR) {
      break;
    }
  }
  bytes_.resize(std::max<ssize_t>(count, 0));
}

}  // namespace ringrun::detail
