// The messages on a file's private communicator.
#pragma once

namespace ringrun::detail::mpi::io {

enum MessageTag : int { kLayoutTag, kDataTag, kClaimTag, kGrantTag };

}  // namespace ringrun::detail::mpi::io
