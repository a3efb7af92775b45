// A datagram socket in the abstract namespace, which leaves no file. Its owner sleeps on it, and is
// handed the host's segment through it.
#pragma once

#include <chrono>
#include <cstdint>

#include "base/descriptor.hpp"

namespace ringrun::detail {

std::uint64_t random_word();

class Doorbell {
 public:
  Doorbell();

  // Other users of the host can see the name, but not the password.
  std::uint64_t name() const noexcept { return name_; }
  std::uint64_t password() const noexcept { return password_; }
  int descriptor() const noexcept { return socket_.get(); }

  void ring(std::uint64_t name) const noexcept;
  void silence() const noexcept;

  bool hand_over(int fd, std::uint64_t name, std::uint64_t password) const noexcept;
  // Empty if no descriptor comes with the right password in time.
  Descriptor await_handover(std::chrono::milliseconds timeout) const;

 private:
  std::uint64_t name_ = random_word();
  std::uint64_t password_ = random_word();
  Descriptor socket_;
};

}  // namespace ringrun::detail
