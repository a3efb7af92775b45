#include "launcher/daemon/keeper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <optional>

#include "base/wait_status.hpp"
#include "launcher/process/children.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

// Returns the daemon's wait status.
int watch_daemon(pid_t daemon, const sigset_t& watched, int line, const KeeperTimeouts& timeouts) {
  using Clock = std::chrono::steady_clock;
  const Descriptor signals = Descriptor::checked(::signalfd(-1, &watched, 0), "watch for signals");
  std::array<pollfd, 3> sources{
      {{signals.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}, {line, POLLIN, 0}}};
  auto& [from_signals, from_starter, from_daemon] = sources;
  std::optional<double> unheard_seconds;  // once standard input has ended
  double timeout_seconds = timeouts.exit_seconds;
  int status = 0;
  while (::waitpid(daemon, &status, WNOHANG) == 0) {
    const Clock::time_point began = Clock::now();
    ::poll(sources.data(), sources.size(), unheard_seconds ? 500 : -1);
    // A longer turn means that this process was suspended, and the daemon probably with it.
    const double seconds = std::chrono::duration<double>(Clock::now() - began).count();
    if (unheard_seconds) *unheard_seconds += std::min(seconds, 1.0);
    if (signalfd_siginfo caught{}; from_signals.revents != 0 &&
                                   ::read(signals.get(), &caught, sizeof caught) > 0 &&
                                   caught.ssi_signo != SIGCHLD) {
      signal_child(daemon, static_cast<int>(caught.ssi_signo));
    }
    char byte = 0;
    if (from_starter.revents != 0 && ::read(STDIN_FILENO, &byte, 1) <= 0) {
      from_starter.fd = -1;
      unheard_seconds = 0;
      ::send(line, &byte, 1, MSG_NOSIGNAL);
    }
    if (DaemonReport report{}; from_daemon.revents != 0 && ::read(line, &report, 1) > 0) {
      unheard_seconds = 0;
      timeout_seconds =
          report == DaemonReport::carries_on ? timeouts.renewal_seconds : timeouts.exit_seconds;
    } else if (from_daemon.revents != 0) {
      from_daemon.fd = -1;
    }
    if (!unheard_seconds) continue;
    // Nothing else is left that could wake it, and a stopped daemon would outlive its launcher.
    signal_child(daemon, SIGCONT);
    if (*unheard_seconds > timeout_seconds) signal_child(daemon, SIGKILL);
  }
  return status;
}

}  // namespace

int run_under_keeper(const KeeperTimeouts& timeouts, Descriptor& daemons_own,
                     const std::function<int(Descriptor keeper_line)>& daemon) {
  const sigset_t watched = signal_set({SIGCHLD, SIGTERM, SIGINT, SIGHUP});
  ::sigprocmask(SIG_SETMASK, &watched, nullptr);
  ::signal(SIGCHLD, SIG_DFL);
  // Slurm sends the last two to every step of a job. The launcher forwards its own to the ranks.
  for (const int number : {SIGPIPE, SIGUSR1, SIGUSR2}) ::signal(number, SIG_IGN);
  adopt_orphans();

  const pid_t keeper = ::getpid();
  auto [keepers_end, daemons_end] = make_socket_pair();
  const pid_t child = ::fork();
  if (child < 0) throw_system_error("start the daemon", "check `ulimit -u` and free memory");
  if (child == 0) {
    keepers_end.reset();
    // With its own group and name, no kill by group or by name ends both it and the keeper.
    ::setpgid(0, 0);
    ::prctl(PR_SET_NAME, "ringrun-daemon");
    adopt_orphans();
    const int status = daemon(std::move(daemons_end));
    kill_descendants();
    // A stopped keeper would never exit.
    if (::getppid() == keeper && keeper > 1) ::kill(keeper, SIGCONT);
    ::_exit(status);
  }
  daemons_own.reset();
  daemons_end.reset();
  ::prctl(PR_SET_NAME, "ringrun-keeper");
  const int status = watch_daemon(child, watched, keepers_end.get(), timeouts);
  kill_descendants();
  if (WIFSIGNALED(status)) {
    std::fprintf(stderr, "the daemon (pid %d) %s\n", child, describe_exit(status).c_str());
  }
  return shell_status(status);
}

}  // namespace ringrun::detail
