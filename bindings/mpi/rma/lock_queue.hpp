// The origins on other hosts that wait for the lock of this rank's part of a window.
#pragma once

#include <deque>
#include <optional>

#include "bindings/mpi/rma/responder.hpp"
#include "bindings/mpi/rma/window.hpp"

namespace ringrun::detail::mpi::rma {

class LockQueue final : public Chore {
 public:
  explicit LockQueue(const Window& window) : window_(window) {}

  void add(int origin, LockType type, Responder& responder);
  // From now on the origin is told who holds the lock, for its verdict.
  void keep_informed(int origin);

  bool advance() override;

 private:
  struct Waiter {
    int origin;
    LockType type;
    std::uint32_t ticket;
    Responder* responder;
    bool is_informed = false;
  };

  void tell_holders(const Waiter& waiter) const;

  const Window& window_;
  std::deque<Waiter> waiters_;  // by ticket
  int informed_waiters_ = 0;
  std::uint32_t handovers_told_ = 0;
};

}  // namespace ringrun::detail::mpi::rma
