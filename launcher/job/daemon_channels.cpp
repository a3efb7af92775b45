#include "launcher/job/daemon_channels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/control/messages.hpp"

namespace ringrun::detail {
namespace {

void forget_letters(std::deque<Letter>& kept, std::uint64_t up_to_number) {
  while (!kept.empty() && kept.front().number <= up_to_number) kept.pop_front();
}

}  // namespace

DaemonChannels::DaemonChannels(asio::io_context& io, const std::vector<JobHost>& hosts, int fan_out,
                               Events events)
    : events_(std::move(events)),
      daemons_(hosts.size()),
      branches_({std::bind_front(&DaemonChannels::take, this),
                 [this](int host, const control::ChannelEnd& end) {
                   lose(host, "lost its daemon: " + end.reason);
                 }}),
      shape_(hosts, fan_out,
             {[this](int host) { post(host, Topic::listen, nullptr); },
              std::bind_front(&DaemonChannels::order_move, this)}),
      heartbeat_(io) {
  for (int host = 0; host < std::ssize(hosts); ++host) {
    if (hosts[host].method == StartMethod::slurm) slurm_nodes_[hosts[host].host->name] = host;
  }
  send_heartbeats();
}

void DaemonChannels::adopt(std::unique_ptr<control::Channel> channel) {
  const auto waiting = before_hello_.insert(before_hello_.end(), std::move(channel));
  (*waiting)->start(
      [this, waiting](const nlohmann::json& message, std::string_view) {
        std::unique_ptr<control::Channel> greeted = std::move(*waiting);
        before_hello_.erase(waiting);
        greet(std::move(greeted), message);
      },
      [this, waiting](const control::ChannelEnd&) { before_hello_.erase(waiting); });
}

void DaemonChannels::greet(std::unique_ptr<control::Channel> channel,
                           const nlohmann::json& message) {
  std::size_t index = channel->dialler().index;
  if (const auto node = slurm_nodes_.find(message.value("node", ""));
      index == kIndexByNodeName && node != slurm_nodes_.end()) {
    index = node->second;
  }
  if (index >= daemons_.size()) return;
  const int host = static_cast<int>(index);
  Daemon& daemon = daemons_[host];
  if (message.at("kind") == Envelope::resume && daemon.is_open) {
    branches_.adopt(host, std::move(channel));
    return take(host, message, {});
  }
  if (!admitting_ || message.at("kind") != Envelope::hello || !daemon.address.empty()) return;
  daemon.address = channel->remote().host();
  daemon.is_open = true;
  daemon.it_received = sent_;
  ++open_count_;
  branches_.adopt(host, std::move(channel));
  branches_.send(host, {{"kind", Envelope::resumed},
                        {"host", host},
                        {"received", 0},
                        {"path", 0},
                        {"number", sent_}});
  events_.on_connected(host);
  settle([&] { shape_.note_connected(host); });
}

int DaemonChannels::read_host(const nlohmann::json& number) const {
  return control::read_integer(number, 0, std::ssize(daemons_) - 1);
}

void DaemonChannels::take(int child, const nlohmann::json& message, std::string_view bytes) {
  const int host = read_host(message.at("host"));
  Daemon& daemon = daemons_[host];
  if (!daemon.is_open) return;
  daemon.silent_seconds = 0;
  daemon.is_reprieved = false;
  // What goes wrong from here on is that host's fault, and not that of the child that passed it on.
  try {
    daemon.it_received = std::max(daemon.it_received, message.at("received").get<std::uint64_t>());
    forget_letters(daemon.kept, daemon.it_received);
    const auto kind = message.at("kind").get<Envelope>();
    if (kind == Envelope::resume) return resume(host, child, message);
    // A letter out of turn came by a former path, and comes by the new one too.
    if (kind != Envelope::letter || message.at("number") != daemon.received + 1) return;
    ++daemon.received;
    daemon.unreceipted += weight_of(bytes);
    if (daemon.unreceipted >= kOutputWindowBytes / 4) send_receipt(host);
    take_letter(host, message.at("topic").get<Topic>(), message.at("body"), bytes);
  } catch (const std::exception& error) {
    lose(host, fmt::format("lost its daemon: {}", error.what()));
  }
}

void DaemonChannels::resume(int host, int child, const nlohmann::json& message) {
  Daemon& daemon = daemons_[host];
  const int path = control::read_integer(message.at("path"), 1, INT32_MAX);
  if (path <= daemon.path) return;
  daemon.path = path;
  daemon.parent = control::read_integer(message.at("parent"), kLauncher, host - 1);
  if (daemon.parent != kLauncher) daemons_[daemon.parent].has_relayed = true;
  if (child != host) branches_.drop(host);
  branches_.route(host, child);
  branches_.send(host, {{"kind", Envelope::resumed},
                        {"host", host},
                        {"received", daemon.received},
                        {"path", path},
                        {"number", daemon.it_received}});

  std::map<std::uint64_t, const Letter*> missed;
  for (const std::deque<Letter>* letters : {&daemon.kept, &kept_for_all_}) {
    for (const Letter& letter : *letters) {
      if (letter.number > daemon.it_received) missed[letter.number] = &letter;
    }
  }
  for (const auto& [number, letter] : missed) {
    nlohmann::json envelope = letter->envelope;
    envelope["host"] = host;
    branches_.send(host, envelope, letter->bytes);
  }
  settle([&] { shape_.note_settled(host); });
}

void DaemonChannels::take_letter(int host, Topic topic, const nlohmann::json& body,
                                 std::string_view bytes) {
  switch (topic) {
    case Topic::notes:
      while (!bytes.empty() && daemons_[host].is_open) events_.on_note(host, take_note(bytes));
      return;
    case Topic::ranks: return events_.on_relay(host, body, bytes);
    case Topic::listening:
      return settle([&] {
        shape_.note_listening(host, control::read_integer(body.at("port"), 0, UINT16_MAX));
      });
    case Topic::stays: return settle([&] { shape_.note_settled(host); });
    case Topic::child_lost:
      if (const int child = read_host(body.at("child")); daemons_[child].parent == host)
        lose(child, "lost its daemon: " + body.at("reason").get<std::string>());
      return;
    default: throw Error(Fault::internal, "it sent a letter that is not for the launcher");
  }
}

void DaemonChannels::send_receipt(int host) {
  daemons_[host].unreceipted = 0;
  branches_.send(
      host, {{"kind", Envelope::receipt}, {"host", host}, {"received", daemons_[host].received}});
}

void DaemonChannels::order_move(int host, int parent, int port) {
  nlohmann::json order{{"parent", parent}, {"port", port}};
  if (!is_loopback(address_of(parent))) order["address"] = address_of(parent);
  post(host, Topic::move, order);
}

void DaemonChannels::settle(const control::Task& step) {
  if (shape_.is_settled()) return;
  step();
  if (shape_.is_settled()) events_.on_settled();
}

template <typename Test>
bool DaemonChannels::has_ancestor(int host, Test test) const {
  while ((host = daemons_[host].parent) != kLauncher) {
    if (test(host)) return true;
  }
  return false;
}

// Counts heartbeats and not elapsed time, so that no host times out while the launcher is stopped.
void DaemonChannels::send_heartbeats() {
  heartbeat_.after(std::chrono::seconds(1), [this] { send_heartbeats(); });
  const auto is_silent = [this](int host) {
    return daemons_[host].is_open && daemons_[host].silent_seconds > 1;
  };
  std::uint64_t all_received = sent_;
  for (int host = 0; host < std::ssize(daemons_); ++host) {
    Daemon& daemon = daemons_[host];
    if (!daemon.is_open) continue;
    all_received = std::min(all_received, daemon.it_received);
    const std::chrono::seconds limit =
        daemon.parent == kLauncher
            ? silence_limit_
            : std::max(silence_limit_, kRerouteTime + std::chrono::seconds(2));
    // Behind a silent daemon, silence proves nothing.
    if (daemon.silent_seconds++ >= limit.count() && !has_ancestor(host, is_silent))
      lose(host, fmt::format("has not answered for {} s", limit.count()));
  }
  forget_letters(kept_for_all_, all_received);
  branches_.send(kAllHosts, {{"kind", Envelope::heartbeat}, {"host", kAllHosts}});
}

void DaemonChannels::lose(int host, const std::string& what_happened) {
  if (!daemons_[host].is_open) return;
  close(host);
  branches_.drop(host);
  // Those beneath it get the time to come back by themselves.
  for (int other = host + 1; daemons_[host].has_relayed && other < std::ssize(daemons_); ++other) {
    Daemon& daemon = daemons_[other];
    if (has_ancestor(other, [host](int above) { return above == host; }) &&
        !std::exchange(daemon.is_reprieved, true))
      daemon.silent_seconds = std::min(daemon.silent_seconds, 1);
  }
  events_.on_lost(host, what_happened);
}

void DaemonChannels::post(int host, Topic topic, const nlohmann::json& body,
                          std::string_view bytes) {
  if (host != kAllHosts && !daemons_.at(host).is_open) return;
  Letter letter(host, sent_ + 1, topic, body, bytes);
  branches_.send(host, letter.envelope, bytes);
  ++sent_;
  (host == kAllHosts ? kept_for_all_ : daemons_[host].kept).push_back(std::move(letter));
}

void DaemonChannels::send(int host, const DaemonMessage& note) {
  std::string bytes;
  pack_note(bytes, note);
  post(host, Topic::notes, nullptr, bytes);
}

void DaemonChannels::send(int host, const HostPlan& plan) {
  std::string bytes;
  const nlohmann::json fields = write_plan(plan, bytes);
  post(host, Topic::plan, fields, bytes);
}

void DaemonChannels::send_to_relay(int host, const nlohmann::json& message,
                                   std::string_view bytes) {
  post(host, Topic::ranks, message, bytes);
}

// A daemon stays until its connection closes, so one that others may still need keeps it.
void DaemonChannels::close(int host) {
  Daemon& daemon = daemons_.at(host);
  if (!std::exchange(daemon.is_open, false)) return;
  daemon.kept.clear();
  if (daemon.parent != kLauncher) send_receipt(host);
  if (!daemon.has_relayed) branches_.drop(host);
  if (--open_count_ == 0) branches_.drop_all();
}

void DaemonChannels::wind_down(bool has_failed) {
  constexpr std::chrono::seconds kSilenceLimitAfterFailure{3};
  admitting_ = false;
  if (has_failed) silence_limit_ = kSilenceLimitAfterFailure;
}

}  // namespace ringrun::detail
