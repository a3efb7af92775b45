#include "runtime/control/rank/connection_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/net/interfaces.hpp"

namespace ringrun::detail::control {

ConnectionWatch::ConnectionWatch(asio::io_context& io, int size, std::chrono::seconds host_timeout,
                                 RankServer& server, Coordinator& coordinator)
    : timeout_seconds_(static_cast<int>(host_timeout.count())),
      server_(server),
      coordinator_(coordinator),
      next_check_(io),
      failed_checks_(size) {
  check_soon();
}

void ConnectionWatch::check_soon() {
  next_check_.after(std::chrono::seconds(1), [this] { check(); });
}

void ConnectionWatch::check() {
  check_soon();
  for (int rank = 0; rank < std::ssize(failed_checks_); ++rank) {
    Channel* channel = server_.channel_of(rank);
    if (channel != nullptr && (channel->is_broken() || channel->is_host_out_of_reach())) {
      count_silence(rank, *channel);
    } else {
      failed_checks_[rank] = 0;
    }
  }
  if (is_finalized_ || (std::ranges::max(failed_checks_) == 0 && !had_silent_hosts_)) return;

  const Silence silence = find_silent_hosts();
  had_silent_hosts_ = !silence.hosts.empty();
  coordinator_.hosts_silent(silence);
  std::set<std::string_view> silent;
  for (const Silence::Host& host : silence.hosts) {
    silent.insert(host.name);
    if (host.is_lost)
      coordinator_.host_lost(host.name, fmt::format("has not answered for {} s", host.seconds));
  }
  for (int rank = 0; rank < std::ssize(failed_checks_); ++rank) {
    if (failed_checks_[rank] <= timeout_seconds_ || silent.contains(coordinator_.host_of(rank)))
      continue;
    coordinator_.fail(
        {.text = fmt::format("{} lost its connection to rank 0, and has not made it again in {} s",
                             coordinator_.describe_rank(rank), timeout_seconds_),
         .culprit = rank});
  }
}

void ConnectionWatch::count_silence(int rank, Channel& channel) {
  const bool may_be_dead = channel.is_broken() && (suspects_deaths_ || channel.is_within_host());
  // Later than its host's verdict, which waits for the last of that host's ranks.
  if (++failed_checks_[rank] > (may_be_dead ? 1 : timeout_seconds_ + 2)) channel.give_up();
}

// A host is silent for as long as all of its ranks have been.
Silence ConnectionWatch::find_silent_hosts() const {
  struct Connections {
    int failed_checks = INT32_MAX;
    const Channel* any = nullptr;
  };
  std::map<std::string_view, Connections> by_host;
  for (int rank = 0; rank < std::ssize(failed_checks_); ++rank) {
    const Channel* channel = server_.channel_of(rank);
    if (channel == nullptr || channel->is_within_host()) continue;
    Connections& host = by_host[coordinator_.host_of(rank)];
    host = {std::min(host.failed_checks, failed_checks_[rank]), channel};
  }
  Silence silence{.listener = "rank 0's host " + coordinator_.host_of(0),
                  .timeout_seconds = timeout_seconds_};
  for (const auto& [name, host] : by_host) {
    silence.hears_others |= host.failed_checks == 0;
    if (host.failed_checks == 0) continue;
    if (silence.hosts.empty())
      silence.dead_interface = interface_without_carrier(host.any->local().host());
    silence.hosts.push_back({.name = std::string(name),
                             .seconds = host.failed_checks - 1,
                             .is_lost = host.failed_checks > timeout_seconds_});
  }
  return silence;
}

}  // namespace ringrun::detail::control
