#include "launcher/job/daemon_channels.hpp"

#include <fmt/format.h>

namespace ringrun::detail {

DaemonChannels::DaemonChannels(asio::io_context& io, const std::vector<JobHost>& hosts,
                               Events events)
    : events_(std::move(events)), daemons_(hosts.size()), heartbeat_(io) {
  for (int host = 0; host < std::ssize(hosts); ++host) {
    if (hosts[host].method == StartMethod::slurm) slurm_nodes_[hosts[host].host->name] = host;
  }
  send_heartbeats();
}

void DaemonChannels::adopt(std::unique_ptr<control::Channel> channel) {
  const auto waiting = before_hello_.insert(before_hello_.end(), std::move(channel));
  read_messages(
      **waiting,
      [this, waiting](const DaemonMessage& hello) {
        std::unique_ptr<control::Channel> greeted = std::move(*waiting);
        before_hello_.erase(waiting);
        attach(std::move(greeted), hello);
      },
      [this, waiting](const control::ChannelEnd&) { before_hello_.erase(waiting); });
}

void DaemonChannels::attach(std::unique_ptr<control::Channel> channel, const DaemonMessage& hello) {
  std::size_t index = channel->dialler().index;
  if (const auto node = slurm_nodes_.find(hello.text);
      index == kIndexByNodeName && node != slurm_nodes_.end()) {
    index = node->second;
  }
  if (!admitting_ || hello.type != MessageType::hello || index >= daemons_.size() ||
      !daemons_[index].address.empty()) {
    return;
  }
  const int host = static_cast<int>(index);
  Daemon& daemon = daemons_[host];
  daemon.address = channel->remote().host();
  daemon.channel = std::move(channel);
  ++open_count_;
  read_messages(
      *daemon.channel,
      [this, host, &daemon](const DaemonMessage& message) {
        daemon.silent_seconds = 0;
        if (message.type != MessageType::heartbeat) events_.on_message(host, message);
      },
      [this, host](const control::ChannelEnd& end) {
        lose(host, "lost its daemon: " + end.reason);
      });
  events_.on_message(host, hello);
}

// Counts heartbeats and not elapsed time, so that no host times out while the launcher is stopped.
void DaemonChannels::send_heartbeats() {
  heartbeat_.after(std::chrono::seconds(1), [this] { send_heartbeats(); });
  for (int host = 0; host < std::ssize(daemons_); ++host) {
    Daemon& daemon = daemons_[host];
    if (!daemon.channel) continue;
    if (daemon.silent_seconds++ >= silence_limit_.count()) {
      lose(host, fmt::format("has not answered for {} s", silence_limit_.count()));
    } else {
      send_message(*daemon.channel, {MessageType::heartbeat});
    }
  }
}

void DaemonChannels::lose(int host, const std::string& what_happened) {
  close(host);
  events_.on_lost(host, what_happened);
}

void DaemonChannels::send(int host, const DaemonMessage& message) {
  if (daemons_.at(host).channel) send_message(*daemons_[host].channel, message);
}

void DaemonChannels::send(int host, const HostPlan& plan) {
  if (daemons_.at(host).channel) send_plan(*daemons_[host].channel, plan);
}

void DaemonChannels::broadcast(const DaemonMessage& message) {
  for (int host = 0; host < std::ssize(daemons_); ++host) send(host, message);
}

void DaemonChannels::close(int host) {
  if (std::exchange(daemons_.at(host).channel, nullptr)) --open_count_;
}

void DaemonChannels::wind_down(bool has_failed) {
  constexpr std::chrono::seconds kSilenceLimitAfterFailure{3};
  admitting_ = false;
  if (has_failed) silence_limit_ = kSilenceLimitAfterFailure;
}

}  // namespace ringrun::detail
