#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launcher/process/pipe_ends.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {

// A child that leads to a job's daemon: a keeper, ssh or srun. Its standard input brings the order,
// and then stays open for as long as the daemon is wanted.
class HelperProcess {
 public:
  HelperProcess(asio::io_context& io, Spawn request, std::string_view input);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  ~HelperProcess();  // kills it, if it still runs

  pid_t pid() const { return pid_; }
  void close_input();
  void signal(int number) const;

  // Its wait status, once it has ended. Ask after SIGCHLD.
  std::optional<int> ending();
  std::string last_words() { return words_ ? words_->text() : ""; }

 private:
  pid_t pid_ = 0;
  std::optional<PipeWriter> input_;
  std::optional<LastWords> words_;
  std::optional<int> wait_status_;
};

// `ringrun daemon job`, on this host.
Spawn keeper_request();

}  // namespace ringrun::detail
