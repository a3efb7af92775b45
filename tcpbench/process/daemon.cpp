#include "tcpbench/process/daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <charconv>
#include <csignal>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace ringrun::detail::tcpbench {
namespace {

Descriptor open_for_writing(const std::string& path, int flags) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
  if (file) return file;
  const std::string reason = std::system_category().message(errno);
  throw Error(Fault::invalid_argument, fmt::format("cannot write {}: {}", quote(path), reason),
              "check the path");
}

void refuse_pid_file_in_use(const std::string& path) {
  constexpr off_t kMostPidBytes = 32;
  const auto foreign = [&path] {
    return Error(Fault::invalid_argument, quote(path) + " exists and is no pid file",
                 "give -I another path");
  };
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return;
  if (!S_ISREG(status.st_mode) || status.st_size > kMostPidBytes) throw foreign();
  const std::string text = read_file(path, kMostPidBytes);
  const std::string_view digits = trim(text);
  if (digits.empty()) return;
  pid_t pid = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, pid).ptr != end || pid <= 0) throw foreign();
  // A restarted container gives out the same pid again.
  if (pid != ::getpid() && (::kill(pid, 0) == 0 || errno == EPERM)) {
    throw Error(Fault::system,
                fmt::format("{} names process {}, which is still running", quote(path), pid),
                "end it first, or give -I another path");
  }
}

}  // namespace

void send_output_to(const std::string& path) {
  if (::dup2(open_for_writing(path, O_APPEND).get(), STDOUT_FILENO) < 0) {
    throw_system_error("send the output to " + quote(path));
  }
}

PidFile::PidFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  refuse_pid_file_in_use(path_);
  record(::getpid());
}

PidFile::~PidFile() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void PidFile::record(pid_t pid) const {
  if (path_.empty()) return;
  const std::string text = fmt::format("{}\n", pid);
  const Descriptor file = open_for_writing(path_, O_TRUNC);
  if (::write(file.get(), text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
    throw_system_error("write " + quote(path_));
  }
}

void become_daemon(const PidFile& pid_file, bool keep_output) {
  const Descriptor nothing =
      Descriptor::checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  const pid_t child = ::fork();
  if (child < 0) throw_system_error("start the daemon");
  if (child > 0) {
    try {
      pid_file.record(child);
    } catch (const Error&) {
      ::kill(child, SIGKILL);
      throw;
    }
    ::_exit(0);  // without destructors, since the child owns the pid file now
  }
  ::setsid();
  ::dup2(nothing.get(), STDIN_FILENO);
  ::dup2(nothing.get(), STDERR_FILENO);
  if (!keep_output) ::dup2(nothing.get(), STDOUT_FILENO);
}

}  // namespace ringrun::detail::tcpbench
