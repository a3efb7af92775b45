#include "runtime/worlds/own_launcher.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/text.hpp"
#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/rank/fork_guard.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kLauncherRemedy = "start the program with ringrun";

// The one that was installed with this library, or else any on the PATH.
std::string launcher_path() {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&launcher_path), &library) == 0) return "ringrun";
  std::string path = library.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, "../bin/ringrun");
  return ::access(path.c_str(), X_OK) == 0 ? path : "ringrun";
}

pid_t start_launcher(const Descriptor& ticket_pipe) {
  std::array<std::string, 3> words{launcher_path(), "daemon", "spawner"};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, ticket_pipe.get(), kSpawnerTicketDescriptor);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;  // this thread blocks them all
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error =
      ::posix_spawnp(&pid, arguments[0], &files, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw_system_error("run " + quote(words[0]), kLauncherRemedy, error);
  return pid;
}

// One write of less than a pipe's buffer brings it.
std::string read_launcher_ticket(const Descriptor& pipe) {
  std::string text(kKiB, '\0');
  text.resize(std::max<ssize_t>(::read(pipe.get(), text.data(), text.size()), 0));
  return text;
}

}  // namespace

OwnLauncher::OwnLauncher(asio::io_context& io, std::function<void(const std::string&)> on_end)
    : on_end_(std::move(on_end)) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make a pipe");
  const Descriptor reader(ends[0]);
  pid_ = start_launcher(Descriptor(ends[1]));
  const std::string text = read_launcher_ticket(reader);
  if (text.empty()) {
    ::waitpid(pid_, nullptr, 0);
    throw Error(Fault::system, "the launcher for this process's children did not start",
                kLauncherRemedy);
  }
  const auto ticket = control::Ticket::from_text(text);
  dialler_.emplace(
      io,
      control::DialSettings{.key = ticket.key,
                            .self = {control::Role::client, 0},
                            .addresses = ticket.addresses,
                            .port = ticket.port,
                            .is_patient = true},
      [this](control::Connection connection) { take_channel(connection.into_channel()); },
      [this](const std::string& outcomes) { on_end_("cannot be reached: " + outcomes); });
}

// The launcher ends when its channel closes.
OwnLauncher::~OwnLauncher() {
  if (!channel_) return;
  control::forget_close_on_fork(channel_->descriptor());
  channel_.reset();
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void OwnLauncher::take_channel(std::unique_ptr<control::Channel> channel) {
  channel_ = std::move(channel);
  control::close_on_fork(channel_->descriptor());
  channel_->start([this](const nlohmann::json& message,
                         std::string_view bytes) { requests_.take_answer(message, bytes); },
                  [this](const control::ChannelEnd&) { on_end_("has ended; see its error"); });
  for (auto& [request, reply] : std::exchange(unsent_, {})) ask(request, std::move(reply));
}

void OwnLauncher::ask(const control::ServiceRequest& request, control::Reply reply) {
  if (channel_) return requests_.send(*channel_, request, std::move(reply));
  unsent_.emplace_back(request, std::move(reply));
}

}  // namespace ringrun::detail
