// Has tasks do something one at a time, in the order of their calls. Only tasks use it, so the
// engine's lock guards it.
#pragma once

#include "bindings/mpi/core/task.hpp"

namespace ringrun::detail::mpi::io {

class Turns {
 public:
  // `describe` says what the task whose turn it is may be waiting for.
  explicit Turns(std::function<Wait()> describe) : describe_(std::move(describe)) {}

 private:
  friend class Turn;

  std::function<Wait()> describe_;
  std::uint64_t taken_ = 0;
  std::uint64_t ended_ = 0;
};

// A place in the queue. A task makes it before its first suspension, awaits it, and has the turn
// until it is destroyed.
class Turn final : public Awaited {
 public:
  explicit Turn(Turns& turns) : turns_(turns), number_(turns.taken_++) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { ++turns_.ended_; }

  bool is_ready() override { return turns_.ended_ == number_; }
  Wait describe() const override { return turns_.describe_(); }
  void await_resume() const noexcept {}

 private:
  Turns& turns_;
  std::uint64_t number_;
};

}  // namespace ringrun::detail::mpi::io
