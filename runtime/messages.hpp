// Tagged messages, for the C API and the bindings. Callers hold the engine's lock. A `peer` is a
// world rank, or kAny.
#pragma once

#include <span>

#include "runtime/runtime.hpp"

namespace ringrun::detail {

inline void start_message(Runtime& runtime, TaggedRequest& transfer, bool is_send, int peer) {
  if (!is_send) transfer.peer = peer;
  if (runtime.messenger().has_interruptions()) [[unlikely]] {
    runtime.messenger().start_with_care(transfer, is_send, peer);
  } else if (is_send) {
    runtime.messenger().peer(peer).tagged().send(transfer);
  } else {
    runtime.messenger().matcher().post(transfer);
  }
  runtime.messenger().note_movement();  // a thread that sleeps must now watch for this too
}

// Until it is done, which it also is once it is interrupted.
inline void await_message(Runtime& runtime, const MessageWait& message) {
  if (message.transfer->done) return runtime.messenger().flush();
  wait_until(
      runtime.loop(), runtime.journal(), [&message] { return message.transfer->done; },
      [&] { return describe_wait(message, runtime.journal()); });
}

// Starts a message and awaits it. Throws if it is interrupted.
inline void pass_message(Runtime& runtime, TaggedRequest& transfer, bool is_send, int peer) {
  start_message(runtime, transfer, is_send, peer);
  await_message(runtime, {&transfer, is_send, peer});
  transfer.throw_if_interrupted();
}

// Makes a request for the transfer that `describe` returns, and has `start` start that. The
// transfer is built in place, because a copy's wide loads would wait for all earlier stores, even
// those to a peer's cache.
template <typename Describe, typename Start>
ringrun_request& request_message(ringrun_runtime& runtime, bool is_send, int peer,
                                 Describe describe, Start start) {
  ringrun_request& pending = runtime.requests().take(runtime);
  start(*new (&pending.transfer) TaggedRequest(describe()));
  pending.message = {&pending.transfer, is_send, peer};
  runtime.messenger().flush();
  if (!pending.transfer.done) runtime.note_new_request();
  return pending;
}

template <typename Describe>
ringrun_request& request_message(ringrun_runtime& runtime, bool is_send, int peer,
                                 Describe describe) {
  return request_message(runtime, is_send, peer, describe, [&](TaggedRequest& transfer) {
    start_message(runtime, transfer, is_send, peer);
  });
}

// The oldest unexpected message that a receive would match. Null if there is none, unless `blocks`.
// Throws if there is none, and a receive would be interrupted.
UnexpectedMessage* probe_message(Runtime& runtime, const TaggedRequest& receive, int peer,
                                 bool blocks);

// Cancels a send that no receive has matched, unless its peer is too long outside the library.
void retract_send(Runtime& runtime, TaggedRequest& send, int peer);

// Once all ranks have finalized, since until then a sender may still cancel its message.
void warn_of_unreceived_messages(Runtime& runtime);

// A wait for whichever of the requests ends first. Null ones are skipped.
Wait describe_any(std::span<ringrun_request* const> requests, const Journal& journal);

}  // namespace ringrun::detail
