// Running unattended: a log file, a pid file, and leaving the terminal.
#pragma once

#include <sys/types.h>

#include <string>

namespace ringrun::detail::tcpbench {

// From now on standard output is added to the end of this file.
void send_output_to(const std::string& path);

// A file that names a process, and is removed with this object. With an empty path it does nothing.
class PidFile {
 public:
  // Throws if the file names a live process, or holds anything but a pid.
  explicit PidFile(std::string path);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile();

  void record(pid_t pid) const;

 private:
  std::string path_;
};

// Goes on as a child in a session of its own, in the same working folder. The parent exits with
// status 0 once the pid file names the child. Call it before any thread is started.
void become_daemon(const PidFile& pid_file, bool keep_output);

}  // namespace ringrun::detail::tcpbench
