#include "launcher/start/starter_set.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/net/interfaces.hpp"
#include "base/net/socket.hpp"
#include "launcher/daemon/key_file.hpp"
#include "launcher/daemon/program.hpp"
#include "launcher/process/pipe_ends.hpp"
#include "launcher/process/spawn.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail {
namespace {

// Concurrent logins. More would not be quicker, as each costs this host a key exchange.
constexpr std::size_t kMostStarting = 64;
constexpr double kLongestStartSeconds = 86400;

// The last few lines, each after a newline and an indent, with control characters blanked.
std::string indented_tail(std::string_view output) {
  constexpr std::size_t kMostLines = 16;
  std::vector<std::string_view> lines = split(output, '\n');
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  std::string text;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kMostLines))) {
    text += "\n  ";
    for (const char letter : trim(line)) text += (letter & 0xff) < ' ' ? ' ' : letter;
  }
  return text;
}

}  // namespace

StarterSet::StarterSet(asio::io_context& io, const LaunchOptions& options,
                       const std::vector<JobHost>& hosts, OnChannel on_channel,
                       OnFailure on_failure)
    : io_(io),
      options_(options),
      hosts_(hosts),
      on_channel_(std::move(on_channel)),
      on_failure_(std::move(on_failure)),
      stages_(hosts.size(), DaemonStage::starting) {
  order_.grace_seconds = options.grace_seconds;
  order_.host_timeout_seconds = options.runtime.host_timeout_seconds;
  order_.start_timeout_seconds = options.start_timeout_seconds > 0
                                     ? std::min(options.start_timeout_seconds, kLongestStartSeconds)
                                     : kLongestStartSeconds;
  std::optional<control::JobKey> key;
  Attempt* srun = nullptr;
  for (int number = 0; number < std::ssize(hosts); ++number) {
    const JobHost& host = hosts[number];
    Attempt* attempt =
        host.method == StartMethod::slurm && srun ? srun : &attempts_.emplace_back(io);
    if (host.method == StartMethod::slurm) srun = attempt;
    attempt->hosts.push_back(number);
    ++attempt->hosts_awaited;
    attempt_of_host_.push_back(attempt);
    if (host.method != StartMethod::standing_daemon) continue;
    if (options.key_file.empty()) {
      throw Error(
          Fault::invalid_argument,
          fmt::format("host {} has a daemon_port, and no --key-file was given", host.host->name),
          "give the file that its standing daemon was started with");
    }
    if (!key) key = read_key_file(options.key_file);
    try {
      standing_[number] = {resolve_host(host.host->name), host.host->daemon_port, *key};
    } catch (const Error& error) {
      unresolved_[number] = error.what();
    }
  }
  next_ = attempts_.begin();
}

void StarterSet::start(const control::JobKey& key, std::uint16_t launcher_port) {
  order_.ticket = {key, {}, launcher_port};
  if (!unresolved_.empty()) {
    const auto& [host, reason] = *unresolved_.begin();
    return fail(*attempt_of_host_[host], reason, 1);
  }
  start_more();
}

void StarterSet::start_more() {
  while (!stopped_ && next_ != attempts_.end() && starting_ < kMostStarting) {
    Attempt& attempt = *next_++;
    try {
      attempt.starter = make_starter(attempt, [this, &attempt](const std::string& how, int status) {
        starter_ended(attempt, how, status);
      });
    } catch (const CannotRun& error) {
      return fail(attempt, error.what(), error.exit_status);
    } catch (const Error& error) {
      return fail(attempt, error.what(), 1);
    }
    attempt.running = true;
    ++running_;
    ++starting_;
    attempt.deadline.after(to_duration(order_.start_timeout_seconds), [this, &attempt] {
      fail(attempt,
           fmt::format("{} brought up no daemon in {:g} s; look for a login script that hangs, or "
                       "raise --start-timeout",
                       attempt.starter->name(), order_.start_timeout_seconds),
           1);
    });
  }
}

std::unique_ptr<Starter> StarterSet::make_starter(const Attempt& attempt, Starter::OnEnd on_end) {
  const int number = attempt.hosts.front();
  const JobHost& host = hosts_[number];
  std::vector<std::string>& own_addresses = order_.ticket.addresses;
  if (host.method != StartMethod::fork && own_addresses.empty()) {
    own_addresses = interface_addresses();
    if (own_addresses.empty()) own_addresses = {loopback_address()};
  }
  StartOrder order = order_;
  order.host_index = number;
  switch (host.method) {
    case StartMethod::fork: {
      order.ticket = {order.ticket.key, {loopback_address()}, kConnectedPort};
      auto [own_end, daemons_end] = make_socket_pair();
      on_channel_(std::make_unique<control::Channel>(
          std::make_unique<control::SocketStream>(io_, non_blocking(std::move(own_end))),
          control::Identity{control::Role::daemon, order.host_index}));
      return start_here(io_, order, daemons_end, std::move(on_end));
    }
    case StartMethod::ssh: return start_by_ssh(io_, order, *host.host, options_, std::move(on_end));
    case StartMethod::standing_daemon:
      return start_by_standing_daemon(io_, order, standing_.at(number), std::move(on_end));
    case StartMethod::slurm: order.host_index = kIndexByNodeName;
  }
  std::vector<std::string> nodes;
  nodes.reserve(attempt.hosts.size());
  for (const int node : attempt.hosts) nodes.push_back(hosts_[node].host->name);
  return start_by_srun(io_, order, nodes, std::move(on_end));
}

void StarterSet::note_progress(int host, DaemonStage stage) {
  Attempt& attempt = *attempt_of_host_.at(host);
  if (std::exchange(stages_[host], stage) != DaemonStage::starting || --attempt.hosts_awaited > 0) {
    return;
  }
  attempt.deadline.cancel();
  --starting_;
  start_more();
}

// Only a failure to start is reported here. Later ones show on the daemon's own connection.
void StarterSet::starter_ended(Attempt& attempt, const std::string& how, int exit_status) {
  attempt.running = false;
  --running_;
  if (attempt.hosts_awaited > 0) {
    std::string remedy;
    if (how == "ssh exited with status 255")
      remedy = "; plain ssh must log in there with no question";
    if (exit_status == kNotFoundStatus)
      remedy = "; install ringrun there, or give its ringrun_path in the hostfile";
    fail(attempt, how + remedy, exit_status);
  }
  if (running_ == 0 && on_ended_) std::exchange(on_ended_, {})();
}

void StarterSet::fail(Attempt& attempt, const std::string& what, int exit_status) {
  if (stopped_) return;
  start_no_more();
  const std::string output = output_tail(attempt.hosts.front());
  // The last line is usually the reason, so it is repeated in the verdict's first line.
  const std::size_t last_line = std::min(output.rfind('\n'), output.size());
  std::string text = what;
  if (!output.empty()) {
    text.insert(std::min(text.find("; "), text.size()),
                fmt::format(" ({})", output.substr(last_line + 3)));
  }
  const JobHost& host = first_awaited(attempt);
  on_failure_(static_cast<int>(&host - hosts_.data()),
              fmt::format("{} could not be started: {}{}", host.describe(), text,
                          last_line > 0 ? output : ""),
              exit_status);
}

const JobHost& StarterSet::first_awaited(const Attempt& attempt) const {
  const auto awaited = std::ranges::find_if(
      attempt.hosts, [this](int host) { return stages_[host] == DaemonStage::starting; });
  return hosts_[awaited == attempt.hosts.end() ? attempt.hosts.front() : *awaited];
}

void StarterSet::reap() {
  for (Attempt& attempt : attempts_) {
    if (attempt.running) attempt.starter->reap();
  }
}

void StarterSet::release(control::Task on_ended) {
  start_no_more();
  if (running_ == 0) return on_ended();
  on_ended_ = std::move(on_ended);
  for (Attempt& attempt : attempts_) {
    DaemonStage least = DaemonStage::finished;
    for (const int host : attempt.hosts) least = std::min(least, stages_[host]);
    if (attempt.running) attempt.starter->release(least);
  }
}

bool StarterSet::has_keeper_ended(int host) const {
  const Attempt& attempt = *attempt_of_host_.at(host);
  return attempt.starter && attempt.starter->has_keeper_ended();
}

std::string StarterSet::output_tail(int host) {
  const Attempt& attempt = *attempt_of_host_.at(host);
  return attempt.starter ? indented_tail(attempt.starter->output_tail()) : "";
}

}  // namespace ringrun::detail
