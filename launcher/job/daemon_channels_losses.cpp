// How the launcher finds silent hosts, and when it gives one up.
#include <fmt/format.h>

#include <algorithm>

#include "base/net/interfaces.hpp"
#include "launcher/job/daemon_channels.hpp"
#include "runtime/control/wire/outages.hpp"

namespace ringrun::detail {

template <typename Test>
bool DaemonChannels::has_ancestor(int host, Test test) const {
  while ((host = daemons_[host].parent) != kLauncher) {
    if (test(host)) return true;
  }
  return false;
}

void DaemonChannels::note_heard(int host) {
  Daemon& daemon = daemons_[host];
  daemon.unanswered_heartbeats = 0;
  daemon.is_reprieved = false;
  // At once, since the job may end before the next heartbeat.
  if (std::exchange(daemon.is_reported_silent, false) && --reported_silent_count_ == 0)
    events_.on_silence({});
}

// Counts heartbeats and not elapsed time, so that no host times out while the launcher is stopped.
void DaemonChannels::watch_hosts() {
  for (int host = 0; host < std::ssize(daemons_); ++host) {
    Daemon& daemon = daemons_[host];
    if (!daemon.is_open) continue;
    ++daemon.unanswered_heartbeats;
    if (!daemon.break_reason.empty() && events_.has_keeper_ended(host))
      lose(host, "lost its daemon: " + daemon.break_reason);
  }
  std::vector<int> lost;
  control::Silence silence = find_silence(lost);
  const bool has_silence = !silence.hosts.empty();
  if (std::exchange(has_reported_silence_, has_silence) || has_silence)
    events_.on_silence(std::move(silence));
  for (const int host : lost)
    lose(host, fmt::format("has not answered for {} s", daemons_[host].unanswered_heartbeats - 1));
}

control::Silence DaemonChannels::find_silence(std::vector<int>& lost) {
  const auto is_silent = [this](int host) {
    return daemons_[host].is_open && daemons_[host].unanswered_heartbeats > 1;
  };
  control::Silence silence{.timeout_seconds = static_cast<int>(silence_limit_.count())};
  std::string own_address;
  for (int host = 0; host < std::ssize(daemons_); ++host) {
    Daemon& daemon = daemons_[host];
    if (daemon.is_reported_silent && daemon.is_lost)
      silence.given_up.push_back(hosts_[host].host->name);
    daemon.is_reported_silent = is_silent(host);
    if (!daemon.is_reported_silent) {
      silence.hears_others |= daemon.is_open && daemon.is_remote;
      continue;
    }
    const std::chrono::seconds limit =
        daemon.parent == kLauncher
            ? silence_limit_
            : std::max(silence_limit_, kRerouteTime + std::chrono::seconds(2));
    control::Silence::Host found{.name = hosts_[host].host->name,
                                 .seconds = daemon.unanswered_heartbeats - 1,
                                 .is_behind_another = has_ancestor(host, is_silent)};
    found.kernel_answers =
        found.seconds >= control::kOutOfReachTime.count() && branches_.reaches_host_of(host);
    found.is_lost = found.seconds >= limit.count() && !found.is_behind_another;
    if (found.is_lost) lost.push_back(host);
    silence.hears_others |= found.kernel_answers && daemon.is_remote;
    if (daemon.is_remote && own_address.empty()) own_address = daemon.own_address;
    silence.hosts.push_back(std::move(found));
  }
  reported_silent_count_ = static_cast<int>(silence.hosts.size());
  if (!silence.hosts.empty()) silence.listener = "the launcher's host " + this_host_name();
  if (!own_address.empty()) silence.dead_interface = interface_without_carrier(own_address);
  return silence;
}

// A daemon that lives dials again after a break. One that died with unread input leaves a reset
// too, and the end of its keeper then tells.
void DaemonChannels::lose_connection(int host, const std::string& reason, bool broke) {
  if (!daemons_[host].is_open) return;
  if (broke) {
    daemons_[host].break_reason = reason;
    return;
  }
  // srun kills all daemons when one dies, and ends only after that.
  if (admitting_ && hosts_[host].method == StartMethod::slurm) {
    for (const auto& [name, node] : slurm_nodes_) {
      if (!daemons_[node].break_reason.empty())
        lose(node, "lost its daemon: " + daemons_[node].break_reason);
    }
  }
  lose(host, "lost its daemon: " + reason);
}

void DaemonChannels::lose(int host, const std::string& what_happened) {
  if (!daemons_[host].is_open) return;
  daemons_[host].is_lost = true;
  branches_.send(host, dismissal(host));
  close(host);
  branches_.drop(host);
  // Those beneath it get the time to come back by themselves.
  for (int other = host + 1; daemons_[host].has_relayed && other < std::ssize(daemons_); ++other) {
    Daemon& daemon = daemons_[other];
    if (has_ancestor(other, [host](int above) { return above == host; }) &&
        !std::exchange(daemon.is_reprieved, true))
      daemon.unanswered_heartbeats = 0;
  }
  events_.on_lost(host, what_happened);
}

nlohmann::json DaemonChannels::dismissal(int host) {
  return {{"kind", Envelope::dismissed}, {"host", host}};
}

}  // namespace ringrun::detail
