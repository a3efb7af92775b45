#include "launcher/streams/input_source.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "launcher/process/pipe_ends.hpp"

namespace ringrun::detail {

InputSource::InputSource(control::EventLoop& loop, bool may_be_rewound) : worker_(loop) {
  if (struct stat facts{}; ::fstat(STDIN_FILENO, &facts) == 0 && S_ISREG(facts.st_mode))
    file_start_ = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
  keeps_bytes_ = may_be_rewound && file_start_ < 0 && ::isatty(STDIN_FILENO) == 0;
}

void InputSource::read(std::function<void(std::string_view)> on_bytes) {
  on_bytes_ = std::move(on_bytes);
  serve_request();
}

bool InputSource::rewind() {
  on_bytes_ = nullptr;
  must_seek_ = file_start_ >= 0;
  if (keeps_bytes_) given_bytes_ = 0;
  if (must_seek_) given_bytes_ = kept_.size();
  return !has_dropped_bytes_;
}

void InputSource::serve_request() {
  if (!on_bytes_) return;
  if (given_bytes_ < kept_.size()) {
    const std::string_view piece = std::string_view(kept_).substr(given_bytes_, kPipeBytes);
    given_bytes_ += piece.size();
    return std::exchange(on_bytes_, {})(piece);
  }
  if (std::exchange(is_reading_, true)) return;
  if (std::exchange(must_seek_, false)) ::lseek(STDIN_FILENO, file_start_, SEEK_SET);
  worker_.run([this] { wait_for_bytes(); }, [this] { take_bytes(); });
}

// They may come between two attempts, or while the new one is given what was kept.
void InputSource::take_bytes() {
  is_reading_ = false;
  if (must_seek_) return serve_request();
  if (bytes_.empty()) return on_bytes_ ? std::exchange(on_bytes_, {})({}) : void();
  const bool is_all_given = given_bytes_ == kept_.size();
  if (keeps_bytes_ && is_all_given && kept_.size() + bytes_.size() > kMostKeptBytes) {
    keeps_bytes_ = false;
    has_dropped_bytes_ = true;
    kept_ = std::string();
  }
  if (!keeps_bytes_ && is_all_given) {
    kept_.clear();
    given_bytes_ = 0;
  }
  kept_ += bytes_;
  serve_request();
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
