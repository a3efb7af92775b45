#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launcher/process/pipe_ends.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {

// A child that starts a job's daemon: a keeper, ssh or srun. Its standard input carries the order,
// and closing it tells the daemon to end.
class HelperProcess {
 public:
  HelperProcess(asio::io_context& io, SpawnRequest request, std::string_view input);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  ~HelperProcess();  // kills it, if it still runs

  pid_t pid() const { return pid_; }
  void close_input();
  void signal(int number) const;

  // Its wait status, once it has ended. Ask after SIGCHLD.
  std::optional<int> wait_status();
  std::string output_tail() { return tail_->text(); }

 private:
  pid_t pid_ = 0;
  std::optional<PipeWriter> input_;
  std::optional<OutputTail> tail_;
  std::optional<int> wait_status_;
};

// `ringrun daemon job`, on this host.
SpawnRequest keeper_request();

}  // namespace ringrun::detail
