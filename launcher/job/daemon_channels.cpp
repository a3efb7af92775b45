#include "launcher/job/daemon_channels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/control/messages.hpp"
#include "runtime/control/wire/outages.hpp"

namespace ringrun::detail {
namespace {

void forget_letters(std::deque<Letter>& kept, std::uint64_t up_to_number) {
  while (!kept.empty() && kept.front().number <= up_to_number) kept.pop_front();
}

}  // namespace

DaemonChannels::DaemonChannels(asio::io_context& io, const std::vector<JobHost>& hosts,
                               const LaunchOptions& options, Events events)
    : events_(std::move(events)),
      hosts_(hosts),
      daemons_(hosts.size()),
      branches_({std::bind_front(&DaemonChannels::take, this),
                 [this](int host, const control::ChannelEnd& end) {
                   lose_connection(host, end.reason, end.broke);
                 }}),
      shape_(hosts, options.fan_out,
             {[this](int host) { post(host, Topic::listen, nullptr); },
              std::bind_front(&DaemonChannels::order_move, this)}),
      heartbeat_(io),
      silence_limit_(control::whole_seconds(options.runtime.host_timeout_seconds)) {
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
  if (!channel->is_within_host()) control::outlast_outages(channel->descriptor(), silence_limit_);
  if (message.at("kind") == Envelope::resume) {
    if (!daemon.is_open) return channel->send(dismissal(host));
    if (message.at("path") <= daemon.path) return;  // a later connection has overtaken this one
    branches_.adopt(host, std::move(channel));
    return take(host, message, {});
  }
  if (!admitting_ || message.at("kind") != Envelope::hello || !daemon.address.empty()) return;
  daemon.address = channel->remote().host();
  daemon.own_address = channel->local().host();
  daemon.is_remote = !channel->is_within_host();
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
  if (!daemon.is_open) {
    if (!daemon.is_lost && message.at("kind") != Envelope::resume) return;
    branches_.route(host, child);
    return branches_.send(host, dismissal(host));
  }
  note_heard(host);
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
  daemon.break_reason.clear();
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
        lose_connection(child, body.at("reason").get<std::string>(), body.at("broke").get<bool>());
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

void DaemonChannels::send_heartbeats() {
  heartbeat_.after(std::chrono::seconds(1), [this] { send_heartbeats(); });
  watch_hosts();
  std::uint64_t all_received = sent_;
  for (const Daemon& daemon : daemons_) {
    if (daemon.is_open) all_received = std::min(all_received, daemon.it_received);
  }
  forget_letters(kept_for_all_, all_received);
  branches_.send(kAllHosts, {{"kind", Envelope::heartbeat}, {"host", kAllHosts}});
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
  if (has_failed) silence_limit_ = std::min(silence_limit_, kSilenceLimitAfterFailure);
}

}  // namespace ringrun::detail
