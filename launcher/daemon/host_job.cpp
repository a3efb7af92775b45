#include "launcher/daemon/host_job.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "launcher/daemon/program.hpp"
#include "launcher/daemon/rank_environment.hpp"
#include "runtime/control/wire/address.hpp"

namespace ringrun::detail {
namespace {

// Out of the way of the numbers that shell scripts redirect.
constexpr int kLowestInheritedDescriptor = 40;

// A port that is free now, for rank 0 to listen on. ringrun's own listeners keep to the same range,
// so it is taken from the far end.
int free_port(PortRange ports) {
  if (ports.first == 0) return control::local_endpoint(control::listen_tcp("", {}).get()).port;
  for (std::uint16_t port = ports.last; port > ports.first; --port) {
    try {
      control::listen_tcp("", {port, port});
      return port;
    } catch (const Error&) {
      continue;
    }
  }
  return ports.first;
}

}  // namespace

HostJob::HostJob(asio::io_context& io, const control::Ticket& ticket, double grace_seconds,
                 SendNote send)
    : io_(io),
      ticket_(ticket),
      grace_(to_duration(grace_seconds)),
      send_(std::move(send)),
      output_(io, send_),
      ranks_(io, [this](const Note& note) { report_rank(note); }) {}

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
    send_({Say::ready, kNoRank, plan_.host_number == 0 ? free_port(plan_.ports) : 0, 0, warning});
  } catch (const CannotRun& error) {
    send_({Say::refused, kNoRank, error.exit_status, 0, error.what()});
  } catch (const Error& error) {
    send_({Say::refused, kNoRank, 1, 0, error.what()});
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

void HostJob::take(const Note& note) {
  switch (note.say) {
    case Say::heartbeat: return send_(note);
    case Say::start: return start(note);
    case Say::input: return take_input(note.text);
    case Say::credit: return output_.add_credit(static_cast<OutputStream>(note.value), note.detail);
    case Say::pmi_keys: return pmi_ ? pmi_->take_keys(note.text) : void();
    case Say::barrier_out: return pmi_ ? pmi_->leave_barrier() : void();
    case Say::forward_signal: return ranks_.forward_signal(note.value);
    case Say::suspend: ranks_.set_suspended(true); return send_({Say::suspended});
    case Say::resume: return ranks_.set_suspended(false);
    case Say::end: return end(note.value != 0);
    default: throw Error(Fault::internal, "the launcher sent a note that is not for a daemon");
  }
}

void HostJob::start(const Note& note) {
  if (!std::exchange(may_start_, false) || ending_) return;
  set_rendezvous(request_.environment, plan_,
                 note.text.empty() ? ticket_.addresses.front() : std::string(note.text), note.value,
                 std::to_string(ticket_.key.job));
  request_.environment[control::kTicketVariable] = ticket_file_->variable_value();
  try {
    const Descriptor null_device = open_null_device();
    for (int local_rank = 0; local_rank < std::ssize(plan_.ranks); ++local_rank) {
      start_rank(local_rank, null_device);
    }
  } catch (const std::exception& error) {
    send_({Say::refused, kNoRank, 1, 0, error.what()});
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

void HostJob::report_rank(Note note) {
  if (note.say == Say::ended && pmi_) note.detail = static_cast<int>(pmi_->close(note.rank));
  send_(note);
}

void HostJob::take_input(std::string_view bytes) {
  if (bytes.empty()) input_.reset();
  if (input_) input_->write(bytes, [this] { send_({Say::input_taken}); });
}

void HostJob::end(bool at_once) {
  ending_ = true;
  ranks_.end(at_once ? std::chrono::milliseconds(0) : grace_,
             [this] { output_.finish([this] { send_({Say::finished}); }); });
}

}  // namespace ringrun::detail
