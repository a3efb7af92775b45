#include "runtime/messages.hpp"

#include <fmt/format.h>

#include <set>

#include "base/log.hpp"

namespace ringrun::detail {
namespace {

// A peer that is in the library answers much sooner, even on a busy host.
constexpr std::chrono::milliseconds kRetractionPatience{250};

class RetractionAnswer final : public WaitCondition {
 public:
  explicit RetractionAnswer(const TaggedEndpoint& endpoint) : endpoint_(endpoint) {}

  bool is_met() override {
    return !endpoint_.awaits_answer() || std::chrono::steady_clock::now() >= deadline_;
  }
  // The loop would next sleep with no timeout.
  void stalled(std::chrono::steady_clock::time_point /*since*/) override { deadline_ = {}; }

 private:
  const TaggedEndpoint& endpoint_;
  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + kRetractionPatience;
};

}  // namespace

UnexpectedMessage* probe_message(Runtime& runtime, const TaggedRequest& receive, int peer,
                                 bool blocks) {
  const auto look = [&] {
    return runtime.messenger().matcher().probe(receive.context, receive.source, receive.tag);
  };
  const auto obstacle = [&] {
    const Messenger& messenger = runtime.messenger();
    return messenger.has_interruptions() ? messenger.obstacle_to_receive(receive.context, peer)
                                         : Interruption{};
  };
  const auto describe = [&runtime, &receive, peer] {
    return describe_wait({&receive, false, peer}, runtime.journal());
  };
  if (look() == nullptr) runtime.loop().step();
  if (!blocks) {
    UnexpectedMessage* const message = look();
    if (message == nullptr) obstacle().throw_if_any();
    note_test(runtime, message != nullptr, describe);
    return message;
  }
  const auto is_there = [&] {
    if (look() == nullptr) runtime.messenger().pass_and_note_mover(Drain::full);
    return look() != nullptr || obstacle();
  };
  wait_until(runtime.loop(), runtime.journal(), is_there, describe);
  if (look() == nullptr) obstacle().throw_if_any();
  return look();
}

void retract_send(Runtime& runtime, TaggedRequest& send, int peer) {
  TaggedEndpoint& endpoint = runtime.messenger().peer(peer).tagged();
  if (!endpoint.retract(send)) return;
  RetractionAnswer answer(endpoint);
  runtime.loop().wait(answer, {.yield_until = std::chrono::microseconds(100),
                               .stalled_after = kRetractionPatience});
  endpoint.settle_retraction(send);
  runtime.messenger().flush();
}

void warn_of_unreceived_messages(Runtime& runtime) {
  Messenger& messenger = runtime.messenger();
  try {
    for (bool has_moved = true; has_moved;) {
      const std::uint64_t movements = messenger.movements();
      messenger.pass(Drain::full);
      has_moved = messenger.movements() != movements;
    }
  } catch (const Error&) {
    // A peer has left, and has closed its link.
  }
  const auto [count, oldest] = messenger.matcher().unreceived();
  if (count == 0) return;
  const int sender = oldest->origin->peer().rank();
  const std::string warning = fmt::format(
      "rank {} never received {}{} bytes with tag {} from rank {}; every message needs "
      "a receive before MPI_Finalize",
      runtime.session().rank(),
      count == 1 ? "a message of " : fmt::format("{} messages, the first of ", count),
      oldest->header.length_bytes, oldest->header.tag, sender);
  log_warning(runtime.journal().with_outsider_named({Fault::mismatch, warning, {}, sender}).what());
}

Wait describe_any(std::span<ringrun_request* const> requests, const Journal& journal) {
  Wait any;
  std::set<int> peers;
  for (const ringrun_request* request : requests) {
    if (request == nullptr) continue;
    Wait one = describe_wait(*request, journal);
    if (one.peers.empty()) return one;  // this rank can end it by itself
    peers.insert(one.peers.begin(), one.peers.end());
    if (any.call.empty()) {
      any = std::move(one);
    } else {
      any.any_peer = true;
    }
  }
  any.peers.assign(peers.begin(), peers.end());
  return any;
}

}  // namespace ringrun::detail
