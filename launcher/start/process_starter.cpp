// The starters that are child processes: the keeper itself, ssh and srun.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/wait_status.hpp"
#include "launcher/daemon/job_daemon.hpp"
#include "launcher/daemon/program.hpp"
#include "launcher/process/helper_process.hpp"
#include "launcher/start/starter.hpp"

namespace ringrun::detail {
namespace {

// The same for every job: even the program's path comes as data, on standard input. It has no
// single quote, '!' or newline, so that it passes through any login shell, csh and fish included.
constexpr std::string_view kRemoteScript =
    R"sh(IFS= read -r first; IFS= read -r second; for name in "$first" "$second"; do )sh"
    R"sh([ -x "$(command -v "$name")" ] && exec "$name" daemon job; done; )sh"
    R"sh(echo "no ringrun at $first${second:+ or on the PATH}" >&2; exit 127)sh";

std::string remote_script_input(const std::string& ringrun_path, const StartOrder& order) {
  return (ringrun_path.empty() ? own_program_path() + "\nringrun\n" : ringrun_path + "\n\n") +
         order.to_line();
}

SpawnRequest client_request(const std::string& program, std::string_view remedy) {
  SpawnRequest request{.arguments = {program}, .environment = current_environment()};
  request.path = find_on_path(program, request.environment);
  if (request.path.empty()) {
    throw CannotRun(fmt::format("there is no {} on this host; {}", quote(program), remedy),
                    kNotFoundStatus);
  }
  return request;
}

class ProcessStarter final : public Starter {
 public:
  // `timeout` is how long release() waits before SIGTERM, and then again before SIGKILL.
  ProcessStarter(asio::io_context& io, std::string name, SpawnRequest request,
                 std::string_view input, std::chrono::milliseconds timeout, OnEnd on_end)
      : Starter(io, std::move(name), std::move(on_end)),
        process_(io, std::move(request), input),
        timeout_(timeout) {}

  void reap() override {
    if (!on_end_) return;
    if (const std::optional<int> status = process_.wait_status()) {
      deadline_.cancel();
      constexpr int kSshsOwnFailure = 255;
      has_keeper_ended_ = WIFEXITED(*status) && WEXITSTATUS(*status) != kSshsOwnFailure;
      std::exchange(on_end_, {})(fmt::format("{} {}", name_, describe_exit(*status)),
                                 shell_status(*status) == kNotFoundStatus ? kNotFoundStatus : 1);
    }
  }

  void release(DaemonStage stage) override {
    process_.close_input();
    std::chrono::milliseconds wait = timeout_;
    if (stage == DaemonStage::starting) wait = {};
    if (stage == DaemonStage::finished) wait += std::chrono::seconds(2);
    deadline_.after(wait, [this] {
      process_.signal(SIGTERM);
      deadline_.after(timeout_, [this] { process_.signal(SIGKILL); });
    });
  }

  std::string output_tail() override { return process_.output_tail(); }

 private:
  HelperProcess process_;
  std::chrono::milliseconds timeout_;
};

constexpr std::chrono::milliseconds kClientTimeout{500};

}  // namespace

std::unique_ptr<Starter> start_here(asio::io_context& io, const StartOrder& order,
                                    const Descriptor& connection, Starter::OnEnd on_end) {
  SpawnRequest request = keeper_request();
  request.own_main = serve_one_job;
  request.descriptors = {{kConnectionDescriptor, connection.get()}};
  // Outlasts the keeper's own deadlines: if it were killed, nobody would end the job's processes.
  return std::make_unique<ProcessStarter>(io, "the keeper", std::move(request), order.to_line(),
                                          to_duration(order.grace_seconds + 2 * kDaemonExitSeconds),
                                          std::move(on_end));
}

std::unique_ptr<Starter> start_by_ssh(asio::io_context& io, const StartOrder& order,
                                      const Host& host, const LaunchOptions& options,
                                      Starter::OnEnd on_end) {
  SpawnRequest request =
      client_request(options.ssh_program, "install OpenSSH, or give --ssh-program");
  request.parent_death_signal = SIGKILL;
  request.environment["SSH_ASKPASS_REQUIRE"] = "never";  // BatchMode does not reach a jump host
  std::vector<std::string>& words = request.arguments;
  const auto add_option = [&words](const std::string& option) {
    words.insert(words.end(), {"-o", option});
  };
  // ssh keeps an option's first value, so the user's options override only those after them.
  words.emplace_back("-T");
  add_option("BatchMode=yes");
  if (host.ssh_port != 0) words.insert(words.end(), {"-p", std::to_string(host.ssh_port)});
  if (!host.user.empty()) words.insert(words.end(), {"-l", host.user});
  for (const std::string& option : options.ssh_options) add_option(option);
  add_option("RemoteCommand=none");
  add_option("ClearAllForwardings=yes");
  add_option(
      fmt::format("ConnectTimeout={}", std::lround(std::ceil(order.start_timeout_seconds / 3))));
  words.insert(words.end(), {"--", host.name, fmt::format("exec sh -c '{}'", kRemoteScript)});
  return std::make_unique<ProcessStarter>(io, "ssh", std::move(request),
                                          remote_script_input(host.ringrun_path, order),
                                          kClientTimeout, std::move(on_end));
}

std::unique_ptr<Starter> start_by_srun(asio::io_context& io, const StartOrder& order,
                                       const std::vector<std::string>& nodes,
                                       Starter::OnEnd on_end) {
  SpawnRequest request =
      client_request("srun", "run ringrun where Slurm's commands are, or give --hostfile");
  // These describe the user's tasks, and would keep a daemon from part of its node's allocation.
  for (const char* name :
       {"SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET",
        "SLURM_NTASKS_PER_GPU", "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK",
        "SLURM_GPUS_PER_TASK", "SLURM_DISTRIBUTION", "SLURM_EXACT", "SLURM_EXCLUSIVE",
        "SLURM_HOSTFILE", "SLURM_LABELIO"}) {
    request.environment.erase(name);
  }
  const std::string count = std::to_string(nodes.size());
  request.arguments.insert(
      request.arguments.end(),
      {"--job-name=ringrun", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
       fmt::format("--nodelist={}", fmt::join(nodes, ",")), "--overlap", "--whole",
       "--cpu-bind=none", "--mpi=none", "--export=ALL", "--input=all", "--kill-on-bad-exit=1",
       "--wait=0", "--quiet", "/bin/sh", "-c", std::string(kRemoteScript)});
  return std::make_unique<ProcessStarter>(io, "srun", std::move(request),
                                          remote_script_input("", order), 4 * kClientTimeout,
                                          std::move(on_end));
}

}  // namespace ringrun::detail
