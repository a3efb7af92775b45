#pragma once

#include <optional>

#include "launcher/daemon/binding.hpp"
#include "launcher/daemon/line_buffering.hpp"
#include "launcher/daemon/mpi_replacement.hpp"
#include "launcher/daemon/output_relay.hpp"
#include "launcher/daemon/pmi_server.hpp"
#include "launcher/daemon/rank_processes.hpp"
#include "launcher/process/pipe_ends.hpp"

namespace ringrun::detail {

// One host's part of a job. It acts on the launcher's messages; JobDaemon holds the connection.
class HostJob {
 public:
  // `ticket` is passed to the ranks. `send` sends to the launcher, and its last is `finished`.
  HostJob(asio::io_context& io, const control::Ticket& ticket, double grace_seconds,
          SendMessage send);

  // Checks all that can be checked before a rank starts, and answers ready or refused.
  void prepare(HostPlan plan);
  void take(const DaemonMessage& message);

  void reap() { ranks_.reap(); }
  void end(bool at_once = false);
  void discard_output() { output_.discard(); }

 private:
  void enter_directory();
  SpawnRequest prepare_program(const Program& program);
  void warn(const std::string& text);  // `text` continues "host h2 (ranks 2-3) "
  void start(const DaemonMessage& message);
  void start_rank(int local_rank, const Descriptor& null_device);
  void report_rank(DaemonMessage message);
  void take_input(std::string_view bytes);

  asio::io_context& io_;
  control::Ticket ticket_;
  std::chrono::milliseconds grace_;
  SendMessage send_;
  HostPlan plan_;
  std::vector<SpawnRequest> requests_;  // for each of the plan's programs
  std::string directory_;               // the job's, as $PWD; empty if it is inherited
  std::vector<std::string> warnings_;
  BindingPlan binding_;
  std::optional<control::TicketFile> ticket_file_;
  std::optional<PmiServer> pmi_;
  std::optional<PipeWriter> input_;
  LineBuffering line_buffering_;
  MpiReplacement mpi_replacement_;
  OutputRelay output_;
  RankProcesses ranks_;
  bool may_start_ = false;
  bool ending_ = false;
};

}  // namespace ringrun::detail
