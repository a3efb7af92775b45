#include "launcher/process/helper_process.hpp"

#include <sys/wait.h>

#include <csignal>

#include "launcher/process/children.hpp"

namespace ringrun::detail {

HelperProcess::HelperProcess(asio::io_context& io, SpawnRequest request, std::string_view input) {
  Pipe in = make_pipe();
  Pipe out = make_pipe();
  request.descriptors.insert(request.descriptors.end(), {{STDIN_FILENO, in.reader.get()},
                                                         {STDOUT_FILENO, out.writer.get()},
                                                         {STDERR_FILENO, out.writer.get()}});
  tail_.emplace(io, std::move(out.reader));
  input_.emplace(io, std::move(in.writer)).write(input);
  pid_ = spawn(request);
}

HelperProcess::~HelperProcess() {
  if (wait_status()) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void HelperProcess::close_input() {
  input_.reset();
  signal(SIGCONT);
}

void HelperProcess::signal(int number) const {
  if (!wait_status_) signal_child_group(pid_, number);
}

std::optional<int> HelperProcess::wait_status() {
  if (int status = 0; !wait_status_ && ::waitpid(pid_, &status, WNOHANG) != 0) {
    wait_status_ = status;
  }
  return wait_status_;
}

SpawnRequest keeper_request() {
  const std::string path = own_program_path();
  return {.path = path, .arguments = {path, "daemon", "job"}, .environment = current_environment()};
}

}  // namespace ringrun::detail
