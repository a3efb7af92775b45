#include "launcher/daemon/keeper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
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
int watch_daemon(pid_t daemon, const sigset_t& watched, double timeout_seconds) {
  using Clock = std::chrono::steady_clock;
  const Descriptor signals = Descriptor::checked(::signalfd(-1, &watched, 0), "watch for signals");
  std::array<pollfd, 2> sources{{{signals.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  std::optional<Clock::time_point> orphaned_at;
  int status = 0;
  while (::waitpid(daemon, &status, WNOHANG) == 0) {
    ::poll(sources.data(), sources.size(), orphaned_at ? 100 : -1);
    if (signalfd_siginfo caught{}; sources[0].revents != 0 &&
                                   ::read(signals.get(), &caught, sizeof caught) > 0 &&
                                   caught.ssi_signo != SIGCHLD) {
      signal_child(daemon, static_cast<int>(caught.ssi_signo));
    }
    if (char extra = 0; sources[1].revents != 0 && ::read(STDIN_FILENO, &extra, 1) <= 0) {
      sources[1].fd = -1;
      orphaned_at = Clock::now();
      signal_child(daemon, SIGCONT);
      signal_child(daemon, SIGHUP);
    }
    if (orphaned_at &&
        std::chrono::duration<double>(Clock::now() - *orphaned_at).count() > timeout_seconds) {
      signal_child(daemon, SIGKILL);
    }
  }
  return status;
}

}  // namespace

int run_under_keeper(double timeout_seconds, Descriptor& daemons_own,
                     const std::function<int(Descriptor keeper_alive)>& daemon) {
  const sigset_t watched = signal_set({SIGCHLD, SIGTERM, SIGINT, SIGHUP});
  ::sigprocmask(SIG_SETMASK, &watched, nullptr);
  ::signal(SIGCHLD, SIG_DFL);
  // Slurm sends the last two to every step of a job. The launcher forwards its own to the ranks.
  for (const int number : {SIGPIPE, SIGUSR1, SIGUSR2}) ::signal(number, SIG_IGN);
  adopt_orphans();

  const pid_t keeper = ::getpid();
  Pipe alive = make_pipe();
  const pid_t child = ::fork();
  if (child < 0) throw_system_error("start the daemon", "check `ulimit -u` and free memory");
  if (child == 0) {
    alive.writer.reset();
    // With its own group and name, no kill by group or by name ends both it and the keeper.
    ::setpgid(0, 0);
    ::prctl(PR_SET_NAME, "ringrun-daemon");
    adopt_orphans();
    const int status = daemon(std::move(alive.reader));
    kill_descendants();
    // A stopped keeper would never exit.
    if (::getppid() == keeper && keeper > 1) ::kill(keeper, SIGCONT);
    ::_exit(status);
  }
  daemons_own.reset();
  ::prctl(PR_SET_NAME, "ringrun-keeper");
  const int status = watch_daemon(child, watched, timeout_seconds);
  kill_descendants();
  if (WIFSIGNALED(status)) {
    std::fprintf(stderr, "the daemon (pid %d) %s\n", child, describe_exit(status).c_str());
  }
  return shell_status(status);
}

}  // namespace ringrun::detail
