#include "launcher/job/world_run.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <set>

#include "base/net/socket.hpp"
#include "launcher/daemon/succession.hpp"

namespace ringrun::detail {

WorldRun::WorldRun(control::EventLoop& loop, JobOutput& output, InputSource& input, int number,
                   LaunchOptions options, Job job, Events events)
    : loop_(loop),
      output_(output),
      input_(input),
      number_(number),
      options_(std::move(options)),
      job_(std::move(job)),
      events_(std::move(events)),
      hosts_(hosts_with_ranks(job_.placement)),
      host_of_rank_(host_numbers_of_ranks(hosts_, job_.placement.size())),
      plans_(options_, job_, hosts_),
      starters_(
          loop.io(), options_, hosts_, [this](auto channel) { daemons_.adopt(std::move(channel)); },
          std::bind_front(&WorldRun::host_not_started, this)),
      coordinator_(loop.io(), coordinator_settings(),
                   {host_of_rank_,
                    [this](int host, const nlohmann::json& message, std::string_view bytes) {
                      daemons_.send_to_relay(host == control::kAllRelays ? kAllHosts : host,
                                             message, bytes);
                    }}),
      daemons_(loop.io(), hosts_, options_, daemon_events()),
      pmi_(hosts_.size(), [this](const DaemonMessage& message) { tell_daemons(message); }),
      end_delay_(loop.io()),
      killed_ranks_delay_(loop.io()),
      owed_credit_bytes_(hosts_.size()) {
  coordinator_.serve_requests(request_relay());
}

control::CoordinatorSettings WorldRun::coordinator_settings() {
  control::CoordinatorSettings settings;
  for (const int host : host_of_rank_) settings.hosts.push_back(hosts_[host].host->name);
  settings.stall_timeout_seconds = options_.runtime.stall_timeout_seconds;
  settings.continues_on_failure = options_.runtime.continues_on_failure;
  if (options_.fan_out > 0 && std::ssize(hosts_) > options_.fan_out)
    settings.reroute_seconds = kRerouteTime.count();
  settings.on_verdict = [this](const control::Verdict& verdict) {
    if (verdict.is_programs_timeout) time_to_handle_verdict_ = std::chrono::seconds(2);
    events_.on_verdict(verdict);
  };
  settings.takes_stacks = true;
  settings.on_digests = events_.on_digests;
  settings.on_warning = [this](const std::string& text) { events_.on_message("warning: ", text); };
  settings.on_notice = [this](const std::string& text) { events_.on_message("notice: ", text); };
  return settings;
}

control::Router::OnRequest WorldRun::request_relay() {
  return [this](int rank, const control::ServiceRequest& request, const control::Reply& reply) {
    events_.on_request(rank, request, [alive = weak_from_this(), reply](const auto& answer) {
      if (!alive.expired()) reply(answer);
    });
  };
}

DaemonChannels::Events WorldRun::daemon_events() {
  return {.on_connected =
              [this](int host) {
                starters_.note_progress(host, DaemonStage::connected);
                daemons_.send(host, plans_.plan_for(host));
              },
          .on_settled = [this] { start_ranks_if_ready(); },
          .on_note = std::bind_front(&WorldRun::take_message, this),
          .on_relay = std::bind_front(&control::Coordinator::receive, &coordinator_),
          .has_keeper_ended = std::bind_front(&StarterSet::has_keeper_ended, &starters_),
          .on_silence = std::bind_front(&control::Coordinator::hosts_silent, &coordinator_),
          .on_lost = std::bind_front(&WorldRun::host_lost, this)};
}

void WorldRun::start(const control::JobKey& key) {
  public_number_ = key.job;
  const bool is_local = std::ranges::all_of(
      hosts_, [](const JobHost& host) { return host.method == StartMethod::fork; });
  const control::ListenSettings settings{key, is_local ? loopback_address() : "",
                                         options_.runtime.port_range};
  try {
    listener_.emplace(loop_.io(), settings, [this](control::Connection connection) {
      if (connection.dialler().role == control::Role::daemon)
        daemons_.adopt(connection.into_channel());
    });
  } catch (const Error& error) {
    return coordinator_.fail({error.what(), 1, error.fault()});
  }
  print_verbose(fmt::format("the launcher listens on port {}", listener_->port()));
  starters_.start(key, listener_->port());
}

void WorldRun::take_message(int host, const DaemonMessage& message) {
  switch (message.type) {
    case MessageType::ready: return host_ready(host, message);
    case MessageType::refused: return host_refused(host, message);
    case MessageType::input_taken: return forward_input();
    case MessageType::clock_query:
      return daemons_.send(host,
                           {.type = MessageType::clock_answer, .text = WorldTrace::read_clock()});
    case MessageType::barrier_in: return pmi_.host_entered_barrier(message.text);
    case MessageType::pmi_in_use:
      pmi_.note_use();
      coordinator_.need_all_ranks();
      break;
    case MessageType::suspended: return events_.on_host_suspended();
    case MessageType::lingering: return events_.on_lingering();
    case MessageType::killed:
      if (message.rank != kNoRank) return take_rank_message(host, message);
      return hosts_past_grace_.push_back(host);
    case MessageType::leaving:
      troubles_[host] = HostTrouble::lost;
      return coordinator_.host_lost(hosts_[host].host->name, std::string(message.text), true);
    case MessageType::finished:
      starters_.note_progress(host, DaemonStage::finished);
      daemons_.close(host);
      return finish_if_hosts_are_done();
    default: take_rank_message(host, message);
  }
  if (const auto early_exit = pmi_.early_exit(); early_exit && !is_ending_) {
    blame_rank(early_exit->rank, early_exit->what, 1);
  }
  if (have_ranks_ended()) end(false);
}

void WorldRun::take_rank_message(int host, const DaemonMessage& message) {
  if (message.rank < 0 || message.rank >= job_.placement.size() ||
      host_of_rank_[message.rank] != host) {
    throw Error(Fault::internal, "it spoke of a rank that is not its own");
  }
  switch (message.type) {
    case MessageType::started:
      coordinator_.rank_started(message.rank, message.value);
      if (options_.runtime.verbose)
        print_verbose("started " + coordinator_.describe_rank(message.rank));
      if (!message.text.empty()) {
        events_.on_message(
            "notice: ",
            fmt::format("{} {}", coordinator_.describe_rank(message.rank), message.text));
      }
      if (message.rank == plans_.input_rank()) forward_input();
      return;
    case MessageType::ended:
      if (hosts_[host].method == StartMethod::slurm && WIFSIGNALED(message.value) &&
          WTERMSIG(message.value) == SIGKILL)
        return hold_killed_rank(message.rank, message.value);
      if (message.value == 0)
        pmi_.note_clean_exit(message.rank, static_cast<PmiState>(message.detail));
      return coordinator_.rank_ended(message.rank, message.value);
    case MessageType::stopped: return coordinator_.rank_stopped(message.rank, message.value);
    case MessageType::continued: return coordinator_.rank_continued(message.rank);
    case MessageType::killed: return ranks_past_grace_.push_back(message.rank);
    case MessageType::rank_fault: return blame_rank(message.rank, message.text, message.value);
    case MessageType::trace_head:
    case MessageType::trace_calls: return trace_ ? trace_->take(message) : void();
    case MessageType::output: return take_output(host, message);
    default: throw Error(Fault::internal, "it sent a note that is not for the launcher");
  }
}

void WorldRun::take_output(int host, const DaemonMessage& message) {
  const OutputStream stream = message.value == 0 ? OutputStream::out : OutputStream::err;
  output_.take({number_, message.rank, stream}, message.text, message.detail != 0,
               [alive = weak_from_this(), host, stream, bytes = int(message.text.size())] {
                 if (const auto world = alive.lock()) world->give_credit(host, stream, bytes);
               });
}

// In lumps, so that a line of output costs no message in return.
void WorldRun::give_credit(int host, OutputStream stream, int bytes) {
  int& owed_bytes = owed_credit_bytes_[host][static_cast<int>(stream)];
  owed_bytes += bytes;
  if (owed_bytes < kOutputWindowBytes / 16) return;
  daemons_.send(
      host, {MessageType::credit, kNoRank, static_cast<int>(stream), std::exchange(owed_bytes, 0)});
}

// Slurm ends a step by killing its processes one by one. So a rank's SIGKILL is reported late: if
// its daemon dies meanwhile, the host is blamed and not the rank.
void WorldRun::hold_killed_rank(int rank, int wait_status) {
  killed_ranks_.push_back(rank);
  if (killed_ranks_.size() > 1) return;
  killed_ranks_delay_.after(std::chrono::milliseconds(400), [this, wait_status] {
    for (const int killed : std::exchange(killed_ranks_, {})) {
      coordinator_.rank_ended(killed, wait_status);
    }
    if (have_ranks_ended()) end(false);
  });
}

void WorldRun::host_ready(int host, const DaemonMessage& message) {
  if (!message.text.empty()) {
    events_.on_message("warning: ", fmt::format("{} {}", hosts_[host].describe(), message.text));
  }
  print_verbose(
      fmt::format("{} is ready, at {}", hosts_[host].describe(), daemons_.address_of(host)));
  if (host == 0) master_port_ = message.value;
  ++hosts_ready_;
  start_ranks_if_ready();
}

void WorldRun::start_ranks_if_ready() {
  if (hosts_ready_ < hosts_.size() || !daemons_.is_settled() || is_ending_) return;
  const std::string& master = daemons_.address_of(0);
  tell_daemons({MessageType::start, kNoRank, master_port_, 0, is_loopback(master) ? "" : master});
}

void WorldRun::host_lost(int host, const std::string& what_happened) {
  troubles_[host] = HostTrouble::lost;
  if (!has_failed_) lost_host_ = host;
  coordinator_.host_lost(hosts_[host].host->name, what_happened);
  if (!has_failed_) lost_host_.reset();  // the job goes on without it
  if (have_ranks_ended()) end(false);
  finish_if_hosts_are_done();
}

void WorldRun::host_not_started(int host, const std::string& verdict, int exit_status) {
  const bool lacks_program = exit_status == kNotFoundStatus;
  troubles_[host] = HostTrouble::not_started;
  coordinator_.fail({.text = verdict,
                     .exit_status = exit_status,
                     .fault = lacks_program ? Fault::invalid_argument : Fault::peer_failed,
                     .blamed_hosts = {hosts_[host].host->name}});
}

// Before the start it has found a mistake, such as a missing program. After it, a fork has failed.
void WorldRun::host_refused(int host, const DaemonMessage& message) {
  const bool is_mistake = hosts_ready_ < hosts_.size();
  coordinator_.fail({.text = fmt::format("{} {}", hosts_[host].describe(), message.text),
                     .exit_status = message.value,
                     .fault = is_mistake ? Fault::invalid_argument : Fault::peer_failed,
                     .blamed_hosts = {hosts_[host].host->name}});
}

void WorldRun::forward_input() {
  input_.read([this, alive = weak_from_this()](std::string_view bytes) {
    if (alive.expired()) return;
    daemons_.send(host_of_rank_.at(plans_.input_rank()),
                  {.type = MessageType::input, .text = bytes});
  });
}

void WorldRun::blame_rank(int rank, std::string_view what, int exit_status) {
  coordinator_.fail({fmt::format("{} {}", coordinator_.describe_rank(rank), what), exit_status,
                     Fault::peer_failed, rank});
}

void WorldRun::print_verbose(const std::string& text) const {
  if (options_.runtime.verbose) events_.on_message("", text);
}

void WorldRun::end(bool has_failed) {
  has_failed_ |= has_failed;
  daemons_.wind_down(has_failed);
  if (std::exchange(is_ending_, true)) return;
  starters_.start_no_more();
  // Deferred, so that the coordinator's message to the ranks goes out before their SIGTERM.
  end_delay_.after(time_to_handle_verdict_, [this] {
    tell_daemons({MessageType::end});
    finish_if_hosts_are_done();
  });
}

void WorldRun::finish_if_hosts_are_done() {
  if (!is_ending_ || daemons_.open_count() > 0 || std::exchange(are_hosts_done_, true)) return;
  if (trace_) trace_->close();
  events_.on_hosts_done();
  starters_.release(events_.on_ended);
}

std::string WorldRun::name_killed() const {
  std::vector<int> parents;
  for (const int host : hosts_past_grace_) {
    parents.insert(parents.end(), hosts_[host].ranks.begin(), hosts_[host].ranks.end());
  }
  std::string killed = ranks_past_grace_.empty() ? "" : format_ranks(ranks_past_grace_);
  if (!killed.empty() && !parents.empty()) killed += " and ";
  if (!parents.empty()) killed += "processes left by " + format_ranks(parents);
  return killed;
}

Aftermath WorldRun::aftermath(bool has_failed_the_job) const {
  Aftermath aftermath{.has_started_ranks = hosts_ready_ == hosts_.size()};
  for (const auto& [host, trouble] : troubles_) {
    aftermath.lost_daemons.emplace(hosts_[host].host->name, daemon_name(public_number_, host));
  }
  // If the launcher's own link is at fault, the hosts that it has lost are not.
  const std::optional<control::Verdict>& verdict = coordinator_.verdict();
  if (verdict && verdict->blames_listener) return aftermath;

  std::map<int, HostTrouble> troubles = troubles_;
  if (verdict && has_failed_the_job) {
    // Several entries may have one name. The blame is on all only if none stands out.
    std::set<std::string> blamed(verdict->blamed_hosts.begin(), verdict->blamed_hosts.end());
    for (const auto& [host, trouble] : troubles_) blamed.erase(hosts_[host].host->name);
    if (verdict->culprit != kNoRank && blamed.erase(job_.placement.host(verdict->culprit).name) > 0)
      troubles[host_of_rank_[verdict->culprit]] = HostTrouble::blamed;
    for (int host = 0; host < std::ssize(hosts_); ++host) {
      if (blamed.contains(hosts_[host].host->name)) troubles[host] = HostTrouble::blamed;
    }
  }
  for (const auto& [host, trouble] : troubles) {
    aftermath.troubles[job_.placement.host_of_rank[hosts_[host].ranks[0]]] = trouble;
  }
  return aftermath;
}

}  // namespace ringrun::detail
