#include "launcher/daemon/host_job.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "base/net/socket.hpp"
#include "launcher/daemon/program.hpp"
#include "launcher/daemon/rank_environment.hpp"

namespace ringrun::detail {
namespace {

// Above the descriptors that shell scripts redirect.
constexpr int kLowestInheritedDescriptor = 40;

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

}  // namespace

HostJob::HostJob(asio::io_context& io, const control::Ticket& ticket, double grace_seconds,
                 SendMessage send)
    : io_(io),
      ticket_(ticket),
      grace_(to_duration(grace_seconds)),
      send_(std::move(send)),
      output_(io, send_),
      ranks_(io, [this](const DaemonMessage& message) { report_rank(message); }) {}

void HostJob::prepare(HostPlan plan) {
  if (ending_ || pmi_) return;
  plan_ = std::move(plan);
  pmi_.emplace(io_, plan_, std::to_string(ticket_.key.job), send_);
  try {
    request_.environment = host_environment(plan_, current_environment());
    std::string warning = enter_directory();
    if (!plan_.buffers_output) {
      const std::string missing = line_buffering_.enable(request_.environment);
      warning += (warning.empty() || missing.empty() ? "" : ". It also ") + missing;
    }
    request_.arguments = plan_.command;
    if (plan_.is_worker) request_.arguments.insert(request_.arguments.begin(), own_program_path());
    request_.path = find_program(request_.arguments[0], request_.environment, plan_.size);
    request_.parent_death_signal = SIGKILL;
    cpus_ = plan_binding(plan_.binding, static_cast<int>(plan_.ranks.size()));
    ticket_file_.emplace(ticket_);
    may_start_ = true;
    send_({MessageType::ready, kNoRank, plan_.host_number == 0 ? free_port(plan_.ports) : 0, 0,
           warning});
  } catch (const CannotRun& error) {
    send_({MessageType::refused, kNoRank, error.exit_status, 0, error.what()});
  } catch (const Error& error) {
    send_({MessageType::refused, kNoRank, 1, 0, error.what()});
  }
}

std::string HostJob::enter_directory() {
  if (plan_.directory.empty()) return "";
  if (::chdir(plan_.directory.c_str()) == 0) {
    request_.environment["PWD"] = plan_.directory;
    return "";
  }
  const int reason = errno;
  const std::string action = "enter the folder " + quote(plan_.directory);
  if (plan_.directory_is_required) throw_system_error(action, "check --wdir", reason);
  request_.environment["PWD"] = current_directory();
  if (plan_.is_worker) return "";
  return fmt::format("cannot {} ({}), so its ranks run in {}; --wdir chooses a folder", action,
                     std::strerror(reason), quote(request_.environment["PWD"]));
}

void HostJob::take(const DaemonMessage& message) {
  switch (message.type) {
    case MessageType::heartbeat: return send_(message);
    case MessageType::start: return start(message);
    case MessageType::input: return take_input(message.text);
    case MessageType::credit:
      return output_.add_credit(static_cast<OutputStream>(message.value), message.detail);
    case MessageType::pmi_keys: return pmi_ ? pmi_->take_keys(message.text) : void();
    case MessageType::barrier_out: return pmi_ ? pmi_->leave_barrier() : void();
    case MessageType::forward_signal: return ranks_.forward_signal(message.value);
    case MessageType::suspend: ranks_.set_suspended(true); return send_({MessageType::suspended});
    case MessageType::resume: return ranks_.set_suspended(false);
    case MessageType::end: return end(message.value != 0);
    default: throw Error(Fault::internal, "the launcher sent a note that is not for a daemon");
  }
}

void HostJob::start(const DaemonMessage& message) {
  if (!std::exchange(may_start_, false) || ending_) return;
  set_rendezvous(request_.environment, plan_,
                 message.text.empty() ? ticket_.addresses.front() : std::string(message.text),
                 message.value, std::to_string(ticket_.key.job));
  request_.environment[control::kTicketVariable] = ticket_file_->variable_value();
  try {
    const auto null_device =
        Descriptor::checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    for (int local_rank = 0; local_rank < std::ssize(plan_.ranks); ++local_rank) {
      start_rank(local_rank, null_device);
    }
  } catch (const std::exception& error) {
    send_({MessageType::refused, kNoRank, 1, 0, error.what()});
  }
}

void HostJob::start_rank(int local_rank, const Descriptor& null_device) {
  const int rank = plan_.ranks[local_rank];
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
  request_.descriptors = {{STDIN_FILENO, (input.reader ? input.reader : null_device).get()},
                          {STDOUT_FILENO, out.get()},
                          {STDERR_FILENO, err.get()},
                          {ticket, ticket},
                          {pmi_number, pmi.get()}};
  request_.environment["PMI_FD"] = std::to_string(pmi_number);
  line_buffering_.set_output(request_.environment, out);
  set_rank_identity(request_.environment, plan_, local_rank);
  request_.cpus = cpus_[local_rank];
  ranks_.start(rank, request_);
}

void HostJob::report_rank(DaemonMessage message) {
  if (message.type == MessageType::ended && pmi_)
    message.detail = static_cast<int>(pmi_->close(message.rank));
  send_(message);
}

void HostJob::take_input(std::string_view bytes) {
  if (bytes.empty()) input_.reset();
  if (input_) input_->write(bytes, [this] { send_({MessageType::input_taken}); });
}

void HostJob::end(bool at_once) {
  ending_ = true;
  ranks_.end(at_once ? std::chrono::milliseconds(0) : grace_,
             [this] { output_.finish([this] { send_({MessageType::finished}); }); });
}

}  // namespace ringrun::detail
