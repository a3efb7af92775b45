#include "collectives/engine/free_check.hpp"

#include "base/error.hpp"

namespace ringrun::detail {

void FreeCheck::add(const FreedCommunicator& freed) {
  messenger_.peer(freed.next_world_rank)
      .send_control({.kind = kFreedFrame, .context = freed.context, .signature = freed.digest});
  unchecked_[freed.context].own = freed;
  compare(freed.context);
  messenger_.pass(Drain::lazy);
  messenger_.flush();
  for (const FreedNotice& notice : messenger_.freed_notices()) {
    unchecked_[notice.context].previous_digest = notice.digest;
    compare(notice.context);
  }
  messenger_.freed_notices().clear();
}

void FreeCheck::compare(std::uint64_t context) {
  const auto& [own, previous_digest] = unchecked_.at(context);
  if (!own || !previous_digest) return;
  if (own->digest != *previous_digest) {
    // To free a communicator counts as the call after the last.
    journal_.note_mismatch({context, own->sequence + 1});
    throw Error(Fault::mismatch,
                "the two made different collective calls on a communicator that is now freed",
                "all ranks must make the same collective calls in the same order",
                own->previous_world_rank);
  }
  unchecked_.erase(context);
  journal_.release(context);
}

}  // namespace ringrun::detail
