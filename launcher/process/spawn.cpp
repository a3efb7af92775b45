#include "launcher/process/spawn.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/descriptor_limit.hpp"
#include "base/text.hpp"
#include "launcher/process/own_process.hpp"

namespace ringrun::detail {
namespace {

std::vector<char*> null_terminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// All that the child needs is built before the fork: another thread may hold the allocator's lock.
class ChildImage {
 public:
  explicit ChildImage(const SpawnRequest& request)
      : request_(request),
        descriptors_(request.descriptors),
        error_prefix_(fmt::format("ringrun: cannot run {}: ", quote(request.path))) {
    variables_.reserve(request.environment.size());
    for (const auto& [name, value] : request.environment) {
      variables_.emplace_back(name).append("=").append(value);
    }
    argv_ = null_terminated(request.arguments);
    envp_ = null_terminated(variables_);
    std::sort(descriptors_.begin(), descriptors_.end());
    for (const int cpu : request.cpus) {
      cpu_sets_.resize(std::max<std::size_t>(cpu_sets_.size(), cpu / CPU_SETSIZE + 1));
      CPU_SET(cpu % CPU_SETSIZE, &cpu_sets_[cpu / CPU_SETSIZE]);
    }
  }

  [[noreturn]] void run() {
    ::setpgid(0, 0);
    // The parent may have died before the request took effect.
    if (::prctl(PR_SET_PDEATHSIG, request_.parent_death_signal) != 0 || ::getppid() != parent_) {
      ::_exit(kCannotRunStatus);
    }
    place_descriptors();
    leave_terminal();
    restore_descriptor_limit();
    const std::size_t mask_bytes = cpu_sets_.size() * sizeof(cpu_set_t);
    if (mask_bytes > 0 && ::sched_setaffinity(0, mask_bytes, cpu_sets_.data()) != 0) fail();
    if (!request_.directory.empty() && ::chdir(request_.directory.c_str()) != 0) fail();
    reset_signals();
    if (skips_exec_) {
      show_arguments(request_.arguments);
      ::_exit(request_.own_main());
    }
    ::execvpe(request_.path.c_str(), argv_.data(), envp_.data());
    fail();
  }

 private:
  static void leave_terminal() {
    const Descriptor terminal(::open("/dev/tty", O_RDONLY | O_NONBLOCK));
    if (terminal) ::ioctl(terminal.get(), TIOCNOTTY);
  }

  static void reset_signals() {
    for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
  }

  void place_descriptors() {
    const int limit = descriptors_.empty() ? 0 : descriptors_.back().first + 1;
    // Move the sources above all targets first, so that no dup2 overwrites one.
    for (auto& [target, source] : descriptors_) {
      if (source < limit) source = ::fcntl(source, F_DUPFD, limit);
    }
    int next = 0;
    for (const auto& [target, source] : descriptors_) {
      for (; next < target; ++next) ::close(next);
      if (::dup2(source, next++) < 0) fail();
    }
    close_from(limit);
  }

  // glibc 2.28 has no closefrom().
  void close_from(int first) {
    constexpr long kCloseRangeCall = 436;  // from Linux 5.9
    if (::syscall(kCloseRangeCall, first, ~0U, 0) == 0) return;
    // The size of the kernel's table bounds every open descriptor. RLIMIT_NOFILE may be a billion.
    ::close(first);  // frees a descriptor for the open() below
    std::array<char, 1024> status{};
    const int file = ::open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0 || ::read(file, status.data(), status.size() - 1) < 0) fail();
    constexpr std::string_view kField = "\nFDSize:";
    const char* field = std::strstr(status.data(), kField.data());
    if (field == nullptr) fail();
    const long table_size = std::strtol(field + kField.size(), nullptr, 10);
    for (int descriptor = first; descriptor < table_size; ++descriptor) ::close(descriptor);
  }

  [[noreturn]] void fail() {
    const int number = errno;
    std::array<char, 64> buffer{};
    char* reason = ::strerror_r(number, buffer.data(), buffer.size());
    char newline = '\n';
    const std::array<iovec, 3> parts{{{error_prefix_.data(), error_prefix_.size()},
                                      {reason, std::strlen(reason)},
                                      {&newline, 1}}};
    [[maybe_unused]] const ssize_t ignored = ::writev(STDERR_FILENO, parts.data(), parts.size());
    ::_exit(number == ENOENT ? kNotFoundStatus : kCannotRunStatus);
  }

  const SpawnRequest& request_;
  const pid_t parent_ = ::getpid();
  const bool skips_exec_ = request_.own_main != nullptr && has_one_thread();
  std::vector<std::pair<int, int>> descriptors_;
  std::string error_prefix_;
  std::vector<std::string> variables_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
  std::vector<cpu_set_t> cpu_sets_;  // together they form one mask of any width
};

}  // namespace

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make a pipe", "raise `ulimit -n`");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_system_error("make a socket pair", "raise `ulimit -n`");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

pid_t spawn(const SpawnRequest& request) {
  ChildImage image(request);
  // Until the child has reset them, our handlers must not run in it.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = ::fork();
  if (pid == 0) image.run();
  const int fork_error = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid < 0) {
    throw_system_error("start " + quote(request.path), "check `ulimit -u` and free memory",
                       fork_error);
  }
  ::setpgid(pid, pid);  // here too, so that the group exists whichever of us runs first
  return pid;
}

std::string find_on_path(const std::string& name, const Environment& environment) {
  if (name.find('/') != std::string::npos) return ::access(name.c_str(), F_OK) == 0 ? name : "";
  const auto path = environment.find("PATH");
  const std::string folders = path == environment.end() ? "/usr/bin:/bin" : path->second;
  std::string not_executable;
  for (const std::string_view folder : split(folders, ':')) {
    std::string candidate = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    struct stat facts {};
    if (::stat(candidate.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
    if (not_executable.empty()) not_executable = std::move(candidate);
  }
  return not_executable;
}

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '='); equals != nullptr && equals != *entry) {
      environment.emplace(std::string(*entry, equals - *entry), equals + 1);
    }
  }
  return environment;
}

std::string current_directory() {
  const std::unique_ptr<char, void (*)(void*)> path(::get_current_dir_name(), std::free);
  return path ? path.get() : "";
}

std::string own_program_path() {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = ::readlink("/proc/self/exe", buffer.data(), buffer.size());
  if (length < 0) throw_system_error("find the ringrun program", "mount /proc");
  std::string_view path(buffer.data(), length);
  // An upgrade has replaced the file under a running process.
  constexpr std::string_view kReplaced = " (deleted)";
  if (path.ends_with(kReplaced)) path.remove_suffix(kReplaced.size());
  // A program in libexec starts daemons and workers with the ringrun of the same installation.
  constexpr std::string_view kSideFolder = "/libexec/ringrun";
  if (std::string_view folder = path.substr(0, path.rfind('/')); folder.ends_with(kSideFolder)) {
    folder.remove_suffix(kSideFolder.size());
    return std::string(folder) + "/bin/ringrun";
  }
  return std::string(path);
}

}  // namespace ringrun::detail
