#pragma once

#include <optional>

#include "launcher/daemon/binding.hpp"
#include "launcher/daemon/host_trace.hpp"
#include "launcher/daemon/line_buffering.hpp"
#include "launcher/daemon/mpi_replacement.hpp"
#include "launcher/daemon/oom_watch.hpp"
#include "launcher/daemon/output_relay.hpp"
#include "launcher/daemon/pmi_server.hpp"
#include "launcher/daemon/rank_processes.hpp"
#include "launcher/daemon/stacks/stack_service.hpp"
#include "launcher/daemon/succession.hpp"
#include "launcher/daemon/tree/uplink.hpp"
#include "launcher/process/pipe_ends.hpp"
#include "runtime/control/relay/rank_server.hpp"
#include "runtime/control/wire/host_socket.hpp"

namespace ringrun::detail {

// One host's part of a job. It acts on the launcher's messages; JobDaemon holds the connection.
class HostJob {
 public:
  // Its last note is `finished`, after which it calls `on_finished`.
  HostJob(asio::io_context& io, Uplink& uplink, const control::JobKey& key, double grace_seconds,
          control::Task on_finished);

  // Checks all that can be checked before a rank starts, and answers ready or refused.
  void prepare(HostPlan plan);
  void take(const DaemonMessage& message);
  void take_from_coordinator(const nlohmann::json& message, std::string_view bytes);

  void reap() { ranks_.reap(); }
  void end(bool at_once = false);
  // Tells the ranks, and ends them.
  void lose_launcher(const control::ChannelEnd& how);

 private:
  void enter_directory();
  SpawnRequest prepare_program(const Program& program);
  void warn(const std::string& text);  // `text` continues "host h2 (ranks 2-3) "
  void open_relay();
  void succeed_lost_daemons();
  void report_ready();
  void start(const DaemonMessage& message);
  void start_ranks(control::Clock::time_point pause_at);
  void start_rank(int local_rank, const Descriptor& null_device);
  void report_rank(DaemonMessage message);
  void explain_death(int rank, std::optional<int> wait_status);
  void take_input(std::string_view bytes);

  asio::io_context& io_;
  Uplink& uplink_;
  control::RankTicket ticket_;
  std::chrono::milliseconds grace_;
  SendMessage send_;
  control::Task on_finished_;
  HostPlan plan_;
  std::vector<SpawnRequest> requests_;  // for each of the plan's programs
  std::string directory_;               // the job's, as $PWD; empty if it is inherited
  std::vector<std::string> warnings_;
  BindingPlan binding_;
  std::optional<control::TicketFile> ticket_file_;
  std::optional<control::RankServer> rank_server_;
  std::optional<control::HostSocket> host_socket_;
  std::optional<PmiServer> pmi_;
  std::optional<PipeWriter> input_;
  LineBuffering line_buffering_;
  MpiReplacement mpi_replacement_;
  HostTrace trace_{send_};
  OutputRelay output_;
  RankProcesses ranks_;
  Succession succession_;
  std::optional<StackService> stacks_;
  OomWatch oom_watch_{io_};
  control::Timer next_starts_;
  int ranks_to_start_ = 0;
  bool may_start_ = false;
  bool ending_ = false;
};

}  // namespace ringrun::detail
