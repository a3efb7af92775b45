// Why a call ended with no result in a job that goes on.
#pragma once

#include "base/error.hpp"

namespace ringrun::detail {

// The one Error that leaves the job usable when it is thrown under the engine's lock.
class Interrupted final : public Error {
 public:
  using Error::Error;
};

// False by default, and otherwise a lost rank or a revocation.
class Interruption {
 public:
  Interruption() = default;
  static Interruption loss_of(int world_rank) noexcept { return Interruption(world_rank + 1); }
  static Interruption revocation() noexcept { return Interruption(kRevoked); }
  static Interruption behind(const Interrupted& error) noexcept {
    return error.culprit() == kNoRank ? revocation() : loss_of(error.culprit());
  }

  explicit operator bool() const noexcept { return code_ != 0; }
  bool is_revocation() const noexcept { return code_ == kRevoked; }
  int lost_rank() const noexcept { return code_ > 0 ? code_ - 1 : kNoRank; }

  Interrupted error() const;
  void throw_if_any() const {
    if (code_ != 0) [[unlikely]] {
      throw_error();
    }
  }

 private:
  static constexpr int kRevoked = -1;

  explicit Interruption(int code) noexcept : code_(code) {}
  [[noreturn]] void throw_error() const;

  int code_ = 0;
};

}  // namespace ringrun::detail
