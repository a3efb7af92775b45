#include "collectives/engine/free_check.hpp"

#include "base/error.hpp"

namespace ringrun::detail {

void FreeCheck::add(const FreedCommunicator& freed) {
  messenger_.peer(freed.next_world_rank)
      .send_control({.kind = kFreedFrame, .context = freed.context, .signature = freed.digest});
  compare(freed.context, freed.digest, freed.previous_world_rank);
  messenger_.pass(Drain::lazy);
  messenger_.flush();
  for (const FreedNotice& notice : messenger_.freed_notices())
    compare(notice.context, notice.digest, notice.sender);
  messenger_.freed_notices().clear();
}

void FreeCheck::compare(std::uint64_t context, std::uint64_t digest, int previous_world_rank) {
  const auto [first, is_new] = first_digests_.try_emplace(context, digest);
  if (is_new) return;
  if (first->second != digest) {
    throw Error(Fault::mismatch,
                "the two made different collective calls on a communicator that is now freed",
                "all ranks must make the same collective calls in the same order",
                previous_world_rank);
  }
  first_digests_.erase(first);
  journal_.release(context);
}

}  // namespace ringrun::detail
