#pragma once

#include <unistd.h>

#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace ringrun::detail {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) noexcept : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  // Takes what a system call returned, or throws "cannot <action>: ...".
  static Descriptor checked(int fd, std::string_view action) {
    if (fd < 0) throw_system_error(action);
    return Descriptor(fd);
  }

  int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }
  int release() noexcept { return std::exchange(fd_, -1); }
  void reset(int fd = -1) noexcept {
    if (fd_ >= 0) ::close(fd_);
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

}  // namespace ringrun::detail
