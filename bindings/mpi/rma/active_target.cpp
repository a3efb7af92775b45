// Synchronization in which the target takes part: fences, and post, start, complete and wait.
#include <fmt/format.h>

#include <algorithm>

#include "bindings/mpi/rma/api.hpp"
#include "bindings/mpi/rma/channel.hpp"
#include "bindings/mpi/rma/waiting.hpp"

namespace ringrun::detail::mpi {
namespace rma {
namespace {

void find_members(const Window& window, MPI_Group group, std::vector<int>& members) {
  const auto world_rank_of = [&window](int member) { return window.world_rank_of(member); };
  members.clear();
  for (const int world_rank : members_of(group)) {
    const auto found =
        std::ranges::lower_bound(window.ranks_by_world_rank, world_rank, {}, world_rank_of);
    if (found == window.ranks_by_world_rank.end() || world_rank_of(*found) != world_rank) {
      fail(MPI_ERR_GROUP,
           fmt::format("the group has rank {}, which is no member of the window", world_rank));
    }
    members.push_back(*found);
  }
}

// Strikes off the ranks that have arrived, and returns whether all have. Under the engine's lock.
bool have_arrived(const RankSet& arrivals, std::vector<int>& awaited) {
  if (std::erase_if(awaited, [&arrivals](int rank) { return arrivals.take(rank); }) > 0) {
    environment.runtime->messenger().note_movement();  // a wait that has stalled is described anew
  }
  return awaited.empty();
}

void await_arrivals(const Window& window, const RankSet& arrivals, std::vector<int>& awaited,
                    std::string_view what) {
  with_engine([&] {
    await_members(
        window, [&] { return have_arrived(arrivals, awaited); },
        [&] { return describe_wait_for(window, what, awaited); });
  });
}

// These frames pass the channel's queue, where this rank's own accesses could hold them up.
void tell_origins(const Window& window) {
  Messenger& messenger = environment.runtime->messenger();
  for (const int origin : window.awaited_origins) {
    if (Control* const control = window.targets[origin].control) {
      control->posted().add(window.rank);
      wake_member(window, origin);
    } else {
      messenger.peer(window.world_rank_of(origin))
          .send_control(window_frame(window.context, window.rank, Verb::post));
    }
  }
  for (const int origin : window.awaited_origins) {
    if (window.targets[origin].control != nullptr) continue;
    const Peer& peer = messenger.peer(window.world_rank_of(origin));
    await([&] { return peer.is_flushed(); },
          [&] { return describe_wait_for(window, "link to", {origin}); });
  }
}

// Where there is a channel, the notice goes behind its transfers.
void tell_targets(Window& window) {
  for (const int rank : window.started_targets) {
    Target& target = window.targets[rank];
    target.access = TargetAccess::closed;
    if (target.control != nullptr && target.channel == nullptr) {
      target.control->completed().add(window.rank);
      wake_member(window, rank);
      continue;
    }
    Channel& channel = window.channel_to(rank);
    channel.complete();
    if (window.is_dynamic()) channel.flush();  // so that this call reports a refusal
  }
  for (const int rank : window.started_targets) {
    if (Channel* const channel = window.targets[rank].channel) await_transfers(*channel);
  }
}

Window& exposed_window_of(MPI_Win handle) {
  Window& window = window_of(handle);
  if (!window.is_exposed) fail(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_post is open");
  return window;
}

}  // namespace
}  // namespace rma

// No assertion saves the barrier: with MPI_MODE_NOPRECEDE it keeps accesses from a late target.
void api::Win_fence(int assertion, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_assertion(assertion, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                      MPI_MODE_NOSUCCEED | MPI_MODE_NOCHECK);
  window.refuse_access_epoch();
  window.refuse_exposure_epoch();
  window.await_gpu_work();
  flush_channels(window);
  rma::order_memory();
  check(ringrun_barrier(window.comm->native, nullptr));
  window.epoch = (assertion & MPI_MODE_NOSUCCEED) != 0 ? rma::Epoch::none : rma::Epoch::fence;
  check_refusals(window);
}

void api::Win_post(MPI_Group group, int assertion, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_assertion(assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
  window.refuse_exposure_epoch();
  rma::find_members(window, group, window.awaited_origins);
  window.await_gpu_work();
  window.is_exposed = true;
  if ((assertion & MPI_MODE_NOCHECK) == 0) rma::with_engine([&] { rma::tell_origins(window); });
}

void api::Win_start(MPI_Group group, int assertion, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_assertion(assertion, MPI_MODE_NOCHECK);
  window.refuse_access_epoch();
  rma::find_members(window, group, window.started_targets);
  if ((assertion & MPI_MODE_NOCHECK) == 0) {
    window.awaited_targets = window.started_targets;
    rma::await_arrivals(window, window.control().posted(), window.awaited_targets,
                        "MPI_Win_post of");
  }
  for (const int rank : window.started_targets) {
    window.targets[rank].access = rma::TargetAccess::open;
  }
  window.epoch = rma::Epoch::start;
}

void api::Win_complete(MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  if (window.epoch != rma::Epoch::start)
    fail(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_start is open");
  window.epoch = rma::Epoch::none;
  rma::with_engine([&] { rma::tell_targets(window); });
  check_refusals(window);
}

void api::Win_wait(MPI_Win win) {
  rma::Window& window = rma::exposed_window_of(win);
  rma::await_arrivals(window, window.control().completed(), window.awaited_origins,
                      "MPI_Win_complete of");
  window.is_exposed = false;
}

void api::Win_test(MPI_Win win, int& flag) {
  rma::Window& window = rma::exposed_window_of(win);
  const auto has_ended = [&window] {
    return rma::have_arrived(window.control().completed(), window.awaited_origins);
  };
  rma::with_engine([&] {
    if (!has_ended()) environment.runtime->loop().step();
    flag = has_ended() ? 1 : 0;
    rma::interruption_of(window).throw_if_any();
    note_test(*environment.runtime, flag != 0, [&window] {
      return rma::describe_wait_for(window, "MPI_Win_complete of", window.awaited_origins);
    });
  });
  window.is_exposed = flag == 0;
}

}  // namespace ringrun::detail::mpi
