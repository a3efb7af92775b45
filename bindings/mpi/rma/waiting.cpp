#include "bindings/mpi/rma/waiting.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "bindings/mpi/rma/channel.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

void wake_local_ranks(std::span<const int> local_ranks) {
  environment.runtime->messenger().note_movement();  // for this rank's other threads
  if (ShmTransport* const shm = environment.runtime->wiring().shm()) {
    shm->published_to(local_ranks);
    shm->flush();
  }
}

}  // namespace

Wait describe_wait_for(const Window& window, std::string_view what,
                       const std::vector<int>& members) {
  std::vector<int> peers = window.world_ranks_of(members);
  std::string call = fmt::format("{} {}", what, format_ranks(peers));
  return {.call = std::move(call), .context = window.context, .peers = std::move(peers)};
}

Wait describe_lock_wait(const Window& window, int target, const std::vector<int>& holders) {
  if (holders.empty()) return describe_wait_for(window, "lock at", {target});
  return describe_wait_for(
      window, fmt::format("lock at rank {}, held by", window.world_rank_of(target)), holders);
}

void await_transfers(Channel& channel, std::uint64_t count) {
  await([&] { return channel.ended() >= count; }, [&] { return channel.describe_wait(); });
}

void await_transfers(Channel& channel) { await_transfers(channel, channel.queued()); }

// Another thread may add a channel during a wait.
void await_all_transfers(const Window& window) {
  for (std::size_t index = 0; index < window.channels.size(); ++index) {
    await_transfers(*window.channels[index]);
  }
}

void wake_member(const Window& window, int member) {
  const int local_rank = environment.runtime->wiring().local_rank_of(window.world_rank_of(member));
  wake_local_ranks({&local_rank, local_rank >= 0 ? 1U : 0U});
}

void wake_members(const Window& window) { wake_local_ranks(window.local_ranks); }

void flush_channels(const Window& window) {
  with_engine([&] {
    for (const std::shared_ptr<Channel>& channel : window.channels) channel->flush();
    await_all_transfers(window);
  });
}

void check_refusals(const Window& window) {
  interruption_of(window).throw_if_any();
  if (!window.is_dynamic() && !environment.runtime->options().continues_on_failure) return;
  const std::lock_guard lock(running_runtime()->loop());
  for (const std::shared_ptr<Channel>& channel : window.channels) channel->check_refusal();
}

[[gnu::noinline]] void make_progress(Window& window) {
  window.calls_without_progress.store(0, std::memory_order_relaxed);
  with_engine([] { environment.runtime->loop().step(); });
  interruption_of(window).throw_if_any();
}

}  // namespace ringrun::detail::mpi::rma
