// What one end of a resumable channel remembers, so that it can go on over a new connection. Both
// directions count their bytes from the channel's start.
#pragma once

#include <cstdint>
#include <string>

#include "base/text.hpp"

namespace ringrun::detail::control {

class Transcript {
 public:
  void note_sent(std::string_view bytes) { unconfirmed_ += bytes; }
  // Returns false, and changes nothing, unless the count fits what was sent and confirmed.
  bool confirm(std::uint64_t count) {
    if (count < confirmed_bytes_ || count - confirmed_bytes_ > unconfirmed_.size()) return false;
    unconfirmed_.erase(0, count - confirmed_bytes_);
    if (unconfirmed_.capacity() > 4 * unconfirmed_.size() + 16 * kKiB) unconfirmed_.shrink_to_fit();
    confirmed_bytes_ = count;
    return true;
  }
  const std::string& unconfirmed() const noexcept { return unconfirmed_; }

  void note_received(std::size_t bytes) noexcept { received_bytes_ += bytes; }
  bool owes_receipt() const noexcept { return received_bytes_ - receipted_bytes_ >= 4 * kKiB; }
  std::uint64_t take_receipt() noexcept { return receipted_bytes_ = received_bytes_; }

 private:
  std::string unconfirmed_;
  std::uint64_t confirmed_bytes_ = 0, received_bytes_ = 0, receipted_bytes_ = 0;
};

}  // namespace ringrun::detail::control
