#include "transport/messaging/interruption.hpp"

#include <fmt/format.h>

namespace ringrun::detail {

Interrupted Interruption::error() const {
  if (is_revocation())
    return {Fault::revoked, "the communicator was revoked", "shrink it to get a new one"};
  return {Fault::peer_failed, fmt::format("rank {} was lost", lost_rank()),
          "shrink the communicator to go on without it", lost_rank()};
}

[[gnu::noinline]] void Interruption::throw_error() const { throw error(); }

}  // namespace ringrun::detail
