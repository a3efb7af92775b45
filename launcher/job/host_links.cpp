#include "launcher/job/host_links.hpp"

#include <fmt/format.h>

namespace ringrun::detail {

HostLinks::HostLinks(asio::io_context& io, const std::vector<JobHost>& hosts, Events events)
    : events_(std::move(events)), links_(hosts.size()), heartbeat_(io) {
  for (int host = 0; host < std::ssize(hosts); ++host) {
    if (hosts[host].route == Route::slurm) slurm_nodes_[hosts[host].host->name] = host;
  }
  beat();
}

void HostLinks::adopt(std::unique_ptr<control::Channel> channel) {
  const auto waiting = before_hello_.insert(before_hello_.end(), std::move(channel));
  read_notes(
      **waiting,
      [this, waiting](const Note& hello) {
        std::unique_ptr<control::Channel> greeted = std::move(*waiting);
        before_hello_.erase(waiting);
        attach(std::move(greeted), hello);
      },
      [this, waiting](const control::ChannelEnd&) { before_hello_.erase(waiting); });
}

void HostLinks::attach(std::unique_ptr<control::Channel> channel, const Note& hello) {
  std::size_t index = channel->dialler().index;
  if (const auto node = slurm_nodes_.find(hello.text);
      index == kIndexByNodeName && node != slurm_nodes_.end()) {
    index = node->second;
  }
  if (!admitting_ || hello.say != Say::hello || index >= links_.size() ||
      !links_[index].address.empty()) {
    return;
  }
  const int host = static_cast<int>(index);
  Link& link = links_[host];
  link.address = channel->remote().address;
  link.channel = std::move(channel);
  ++open_count_;
  read_notes(
      *link.channel,
      [this, host, &link](const Note& note) {
        link.silent_seconds = 0;
        if (note.say != Say::heartbeat) events_.on_note(host, note);
      },
      [this, host](const control::ChannelEnd& end) {
        lose(host, "lost its daemon: " + end.reason);
      });
  events_.on_note(host, hello);
}

// Counts beats and not the clock's seconds, so that a launcher that was stopped blames nobody.
void HostLinks::beat() {
  heartbeat_.after(std::chrono::seconds(1), [this] { beat(); });
  for (int host = 0; host < std::ssize(links_); ++host) {
    Link& link = links_[host];
    if (!link.channel) continue;
    if (link.silent_seconds++ >= silence_limit_.count()) {
      lose(host, fmt::format("has not answered for {} s", silence_limit_.count()));
    } else {
      send_note(*link.channel, {Say::heartbeat});
    }
  }
}

void HostLinks::lose(int host, const std::string& what_happened) {
  close(host);
  events_.on_lost(host, what_happened);
}

void HostLinks::send(int host, const Note& note) {
  if (links_.at(host).channel) send_note(*links_[host].channel, note);
}

void HostLinks::send(int host, const HostPlan& plan) {
  if (links_.at(host).channel) send_plan(*links_[host].channel, plan);
}

void HostLinks::broadcast(const Note& note) {
  for (int host = 0; host < std::ssize(links_); ++host) send(host, note);
}

void HostLinks::close(int host) {
  if (std::exchange(links_.at(host).channel, nullptr)) --open_count_;
}

void HostLinks::wind_down(bool has_failed) {
  constexpr std::chrono::seconds kSilenceLimitAfterFailure{3};
  admitting_ = false;
  if (has_failed) silence_limit_ = kSilenceLimitAfterFailure;
}

const std::string& HostLinks::address_of(int host) const { return links_.at(host).address; }

}  // namespace ringrun::detail
