#include "launcher/daemon/host_job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/net/socket.hpp"
#include "launcher/daemon/program.hpp"
#include "launcher/daemon/rank_environment.hpp"
#include "runtime/control/messages.hpp"

namespace ringrun::detail {
namespace {

// Above the descriptors that shell scripts redirect.
constexpr int kLowestInheritedDescriptor = 40;
// Starting hundreds of ranks on a busy host must not hold up heartbeats, or the daemons beneath.
constexpr std::chrono::milliseconds kStartingSlice{50};

// A port that is free now, for MASTER_PORT. ringrun's own listeners fill the same range from the
// bottom, so the search starts at the top.
int free_port(PortRange ports) {
  if (ports.first == 0) return Address::local_end(listen_tcp("", {}).get()).port();
  const Address any = wildcard_address();
  for (std::uint16_t port = ports.last; port > ports.first; --port) {
    if (try_listen(any.with_port(port))) return port;
  }
  return ports.first;
}

// Makes a folder the working one while it lives. An empty name changes nothing.
class DirectoryVisit {
 public:
  explicit DirectoryVisit(const std::string& directory) {
    if (directory.empty()) return;
    before_ = Descriptor::checked(::open(".", O_PATH | O_CLOEXEC), "open the working folder");
    if (::chdir(directory.c_str()) == 0) return;
    const int reason = errno;
    throw_system_error("enter the folder " + quote(directory), "check -wdir", reason);
  }
  DirectoryVisit(const DirectoryVisit&) = delete;
  DirectoryVisit& operator=(const DirectoryVisit&) = delete;
  ~DirectoryVisit() {
    if (before_) [[maybe_unused]]
      const int ignored = ::fchdir(before_.get());
  }

 private:
  Descriptor before_;
};

}  // namespace

HostJob::HostJob(asio::io_context& io, Uplink& uplink, const control::JobKey& key,
                 double grace_seconds, control::Task on_finished)
    : io_(io),
      uplink_(uplink),
      ticket_(control::RankTicket::draw(key, uplink.own_address())),
      grace_(to_duration(grace_seconds)),
      send_([&uplink](const DaemonMessage& message) { uplink.send(message); }),
      on_finished_(std::move(on_finished)),
      output_(io, send_),
      ranks_(io, [this](const DaemonMessage& message) { report_rank(message); }),
      succession_(io),
      next_starts_(io) {}

void HostJob::prepare(HostPlan plan) {
  if (ending_ || pmi_) return;
  plan_ = std::move(plan);
  pmi_.emplace(io_, plan_, std::to_string(ticket_.key.job), send_);
  try {
    enter_directory();
    for (const Program& program : plan_.programs) requests_.push_back(prepare_program(program));
    binding_ = plan_binding(plan_.binding, static_cast<int>(plan_.ranks.size()), plan_.rank_cores);
    trace_.open(plan_);
    warn(binding_.warning);
    open_relay();
    succeed_lost_daemons();
  } catch (const CannotRun& error) {
    send_({MessageType::refused, kNoRank, error.exit_status, 0, error.what()});
  } catch (const Error& error) {
    send_({MessageType::refused, kNoRank, 1, 0, error.what()});
  }
}

void HostJob::succeed_lost_daemons() {
  succession_.take_office(daemon_name(ticket_.key.job, plan_.host_number), [this] {
    output_.discard();
    end();
  });
  succession_.outwait(
      plan_.predecessors, grace_ + to_duration(2 * kDaemonExitSeconds), [this] { report_ready(); },
      [this] {
        send_({.type = MessageType::leaving, .text = "still runs processes of an earlier attempt"});
      });
}

void HostJob::report_ready() try {
  may_start_ = true;
  send_({MessageType::ready, kNoRank, plan_.host_number == 0 ? free_port(plan_.ports) : 0, 0,
         fmt::to_string(fmt::join(warnings_, ". It also "))});
} catch (const Error& error) {
  send_({MessageType::refused, kNoRank, 1, 0, error.what()});
}

void HostJob::open_relay() {
  ticket_file_.emplace(ticket_);
  rank_server_.emplace(io_, control::RelaySettings{
                                .size = plan_.size,
                                .ranks = plan_.ranks,
                                .host = plan_.host_name,
                                .send_up =
                                    [this](const nlohmann::json& message, std::string_view bytes) {
                                      if (message.at("type") == "closed")
                                        explain_death(message.at("rank").get<int>(), std::nullopt);
                                      uplink_.send_to_coordinator(message, bytes);
                                    },
                                .is_congested = [this] { return uplink_.is_congested(); }});
  const bool is_on_loopback = plan_.host_count == 1 || is_loopback(uplink_.launcher_address());
  host_socket_.emplace(io_, ticket_,
                       [this, is_on_loopback](std::unique_ptr<control::Channel> channel) {
                         rank_server_->adopt(std::move(channel), is_on_loopback);
                       });
  stacks_.emplace(io_, ticket_.socket_name, ranks_, rank_server_->relay(),
                  std::bind_front(&Uplink::send_to_coordinator, &uplink_));
}

void HostJob::warn(const std::string& text) {
  if (!text.empty() && std::ranges::count(warnings_, text) == 0) warnings_.push_back(text);
}

void HostJob::enter_directory() {
  if (plan_.directory.empty()) return;
  directory_ = plan_.directory;
  if (::chdir(directory_.c_str()) == 0) return;
  const int reason = errno;
  const std::string action = "enter the folder " + quote(plan_.directory);
  if (plan_.directory_is_required) throw_system_error(action, "check --wdir", reason);
  directory_ = current_directory();
  if (plan_.is_worker) return;
  warn(fmt::format("cannot {} ({}), so its ranks run in {}; --wdir chooses a folder", action,
                   std::strerror(reason), quote(directory_)));
}

SpawnRequest HostJob::prepare_program(const Program& program) {
  SpawnRequest request{.arguments = program.command,
                       .environment = host_environment(plan_, current_environment(), program),
                       .directory = program.directory,
                       .parent_death_signal = SIGKILL};
  const std::string& directory = program.directory.empty() ? directory_ : program.directory;
  if (!directory.empty()) request.environment["PWD"] = directory;
  if (!plan_.buffers_output) warn(line_buffering_.enable(request.environment));
  if (plan_.replaces_mpi) mpi_replacement_.enable(request.environment);
  if (plan_.is_worker) request.arguments.insert(request.arguments.begin(), own_program_path());
  const DirectoryVisit visit(program.directory);  // a relative path starts there
  const bool may_use_open_mpi = plan_.size == 1 || plan_.replaces_mpi;
  request.path = find_program(request.arguments[0], request.environment, may_use_open_mpi);
  return request;
}

void HostJob::take(const DaemonMessage& message) {
  switch (message.type) {
    case MessageType::start: return start(message);
    case MessageType::input: return take_input(message.text);
    case MessageType::credit:
      return output_.add_credit(static_cast<OutputStream>(message.value), message.detail);
    case MessageType::pmi_keys: return pmi_ ? pmi_->take_keys(message.text) : void();
    case MessageType::barrier_out: return pmi_ ? pmi_->leave_barrier() : void();
    case MessageType::clock_answer: return trace_.take_clock_answer(message.text);
    case MessageType::forward_signal:
      start_ranks(control::Clock::time_point::max());
      return ranks_.forward_signal(message.value);
    case MessageType::suspend:
      start_ranks(control::Clock::time_point::max());
      ranks_.set_suspended(true);
      return send_({MessageType::suspended});
    case MessageType::resume: return ranks_.set_suspended(false);
    case MessageType::end: return end(message.value != 0);
    default: throw Error(Fault::internal, "the launcher sent a note that is not for a daemon");
  }
}

void HostJob::take_from_coordinator(const nlohmann::json& message, std::string_view bytes) {
  if (stacks_ && message.at("type") == "take_stacks") return stacks_->take_request(message);
  if (rank_server_) rank_server_->relay().take_from_coordinator(message, bytes);
}

void HostJob::lose_launcher(const control::ChannelEnd& how) {
  take_from_coordinator(control::write_verdict(
                            {how.host_silent ? how.reason : "the launcher is gone: " + how.reason}),
                        {});
  trace_.discard();
  output_.discard();
  end();
}

void HostJob::start(const DaemonMessage& message) {
  if (!std::exchange(may_start_, false) || ending_) return;
  const std::string master =
      message.text.empty() ? uplink_.launcher_address() : std::string(message.text);
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    Environment& environment = requests_[index].environment;
    set_rendezvous(environment, plan_, plan_.programs[index], master, message.value);
    environment[control::kTicketVariable] = ticket_file_->variable_value();
  }
  ranks_to_start_ = static_cast<int>(plan_.ranks.size());
  start_ranks(control::Clock::now() + kStartingSlice);
}

void HostJob::start_ranks(control::Clock::time_point pause_at) try {
  if (ranks_to_start_ == 0) return;
  const auto null_device =
      Descriptor::checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  do {
    start_rank(static_cast<int>(plan_.ranks.size()) - ranks_to_start_, null_device);
  } while (--ranks_to_start_ > 0 && control::Clock::now() < pause_at);
  next_starts_.after({}, [this] { start_ranks(control::Clock::now() + kStartingSlice); });
} catch (const std::exception& error) {
  ranks_to_start_ = 0;
  send_({MessageType::refused, kNoRank, 1, 0, error.what()});
}

void HostJob::start_rank(int local_rank, const Descriptor& null_device) {
  const int rank = plan_.ranks[local_rank];
  SpawnRequest& request = requests_.at(program_of_rank(plan_.programs, rank));
  Pipe input;
  if (rank == plan_.input_rank) {
    input = make_pipe();
    input_.emplace(io_, std::move(input.writer));
  }
  const Descriptor out = output_.open(rank, OutputStream::out, rank == plan_.prompting_rank);
  const Descriptor err = output_.open(rank, OutputStream::err, rank == plan_.prompting_rank);
  const Descriptor pmi = pmi_->open(rank);
  const int ticket = ticket_file_->descriptor();
  const int pmi_number = std::max(kLowestInheritedDescriptor, ticket + 1);
  request.descriptors = {{STDIN_FILENO, (input.reader ? input.reader : null_device).get()},
                         {STDOUT_FILENO, out.get()},
                         {STDERR_FILENO, (plan_.merges_stderr ? out : err).get()},
                         {ticket, ticket},
                         {pmi_number, pmi.get()},
                         {pmi_number + 1, host_socket_->connected_descriptor()}};
  request.environment["PMI_FD"] = std::to_string(pmi_number);
  request.environment[control::kDaemonSocketVariable] = std::to_string(pmi_number + 1);
  trace_.give_ring(local_rank, pmi_number + 2, request);
  line_buffering_.set_output(request.environment, out);
  set_rank_identity(request.environment, plan_, local_rank);
  request.cpus = binding_.cpus[local_rank];
  set_locality(request.environment, binding_, local_rank);
  ranks_.start(rank, request);
}

void HostJob::report_rank(DaemonMessage message) {
  // The launcher must hear what the rank said before it hears what became of it.
  if (rank_server_ && message.type != MessageType::started) rank_server_->relay().flush();
  if (message.type == MessageType::ended && pmi_)
    message.detail = static_cast<int>(pmi_->close(message.rank));
  if (message.type == MessageType::ended) trace_.note_end(message.rank);
  if (message.type == MessageType::started) oom_watch_.watch(message.rank, message.value);
  if (message.type == MessageType::ended) explain_death(message.rank, message.value);
  std::string cpus;
  if (message.type == MessageType::started && plan_.binding.is_reported) {
    const CpuList& list =
        binding_.cpus.at(std::ranges::lower_bound(plan_.ranks, message.rank) - plan_.ranks.begin());
    cpus = list.empty() ? "is not bound"
                        : fmt::format("is bound to {} {}", list.size() == 1 ? "CPU" : "CPUs",
                                      fmt::join(list, ","));
    message.text = cpus;
  }
  send_(message);
}

// Once the rank's connection has closed, and again once its process has ended.
void HostJob::explain_death(int rank, std::optional<int> wait_status) {
  const control::Relay& relay = rank_server_->relay();
  const std::string cause =
      oom_watch_.explain(rank, relay.pid_at(relay.place_of(rank).value_or(0)), wait_status);
  if (!cause.empty())
    uplink_.send_to_coordinator({{"type", "death"}, {"rank", rank}, {"text", cause}}, {});
}

void HostJob::take_input(std::string_view bytes) {
  if (bytes.empty()) input_.reset();
  if (input_) input_->write(bytes, [this] { send_({MessageType::input_taken}); });
}

void HostJob::end(bool at_once) {
  ending_ = true;
  if (stacks_) stacks_->release_crashed_ranks();
  ranks_to_start_ = 0;
  ranks_.end(at_once ? std::chrono::milliseconds(0) : grace_, [this] {
    succession_.leave_office();
    output_.finish([this] {
      trace_.finish([this] {
        send_({MessageType::finished});
        on_finished_();
      });
    });
  });
}

}  // namespace ringrun::detail
