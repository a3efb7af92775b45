#include "runtime/requests.hpp"

#include <fmt/format.h>

#include "runtime/composite_operation.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail {

[[gnu::noinline]] ringrun_request& RequestPool::take(ringrun_runtime& runtime) {
  if (spare_.empty()) {
    // Reserves room for every request, so that give_back() cannot fail.
    if (spare_.capacity() == all_.size()) spare_.reserve(2 * all_.size() + 8);
    spare_.push_back(&all_.emplace_back());
  }
  ringrun_request& request = *spare_.back();
  spare_.pop_back();
  request.runtime = &runtime;
  request.is_in_use = true;
  request.comm = nullptr;
  if (!std::exchange(request.is_watched, true)) watched_.push_back(&request);
  return request;
}

void RequestPool::give_back(ringrun_request& request) noexcept {
  request.task.reset();
  request.device.reset();
  if (std::exchange(request.is_in_use, false)) spare_.push_back(&request);
}

bool RequestPool::has_unfinished() noexcept {
  for (; !watched_.empty(); watched_.pop_back()) {
    ringrun_request& request = *watched_.back();
    if (request.is_in_use && !request.is_done()) return true;
    request.is_watched = false;
  }
  return false;
}

Wait describe_wait(const MessageWait& message, const Journal& journal) {
  if (message.composite != nullptr) return message.composite->describe_wait();
  if (message.own_act != nullptr) return {.call = message.own_act};
  const TaggedRequest& transfer = *message.transfer;
  const std::string peer = message.peer == kAny ? "any rank" : fmt::format("rank {}", message.peer);
  std::string tag =
      transfer.tag == kAny ? " with any tag" : fmt::format(" with tag {}", transfer.tag);
  if (space_of(transfer.context) == MessageSpace::collective) tag.clear();  // not the program's
  const std::uint64_t context = communicator_of(transfer.context);
  Wait wait{.call = fmt::format("{} {}{}", message.is_send ? "send to" : "recv from", peer, tag),
            .context = context,
            .peers = {message.peer},
            .any_peer = message.peer == kAny};
  if (const std::string delay = transfer.packer != nullptr ? transfer.packer->describe_delay() : "";
      !delay.empty()) {
    return {.call = fmt::format("{} before a {}", delay, wait.call)};
  }
  if (wait.any_peer) wait.peers = journal.members(context);
  return wait;
}

Wait describe_wait(const ringrun_request& request, const Journal& journal) {
  return request.comm != nullptr ? request.comm->engine.describe_wait()
                                 : describe_wait(request.message, journal);
}

}  // namespace ringrun::detail
