// Starts a job, watches it, and gives its verdict. It hears of the ranks through their relays. It
// runs in ringrun's launcher, or in rank 0 under other launchers.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/control/coordinator/router.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

using CoordinatorSettings = DiagnoserSettings;

// Belongs to the thread that runs `io`, on which it keeps a timer until it is destroyed. Callbacks
// may run inside the calls below, and must not destroy it.
//
// Ranks need not join: a job of plain programs passes or fails by its exit statuses. When
// rank_ended() returns for the last rank, on_verdict has been called if the job failed.
class Coordinator {
 public:
  Coordinator(asio::io_context& io, CoordinatorSettings settings, Relays relays);

  void receive(int relay, const nlohmann::json& message, std::string_view bytes);
  void serve_requests(Router::OnRequest serve) { router_.serve_requests(std::move(serve)); }

  void rank_started(int rank, int pid);
  void rank_ended(int rank, int wait_status);  // as from waitpid
  void rank_stopped(int rank, int signal);
  void rank_continued(int rank);
  // Once a second while hosts are silent, and when the last is back. It warns, and ends nothing.
  void hosts_silent(Silence silence);
  // Gives the verdict "host h2 (ranks 2-3) " + `what_happened`: "lost its daemon". If the last call
  // above had the host as lost, the verdict is on that silence as a whole.
  void host_lost(const std::string& host, const std::string& what_happened,
                 bool is_leaving = false);

  // Ranks use another MPI library, so the job ends with any loss, whatever --on-failure says.
  void need_all_ranks();
  // Gives a verdict that the coordinator's owner has reached itself, unless there is one already.
  void fail(const Verdict& verdict);
  // The user is ending the job, so nothing that follows is a fault. The ranks can
  // still communicate while they save their work, until one of them is gone.
  void begin_shutdown();

  // Asks all ranks where they are. Answers, with lines for log_notice, once
  // they have or have stopped answering.
  void request_status(std::function<void(const std::string& text)> on_status, bool with_stacks);

  // Up to the ranks' latest heartbeats, or their finalize.
  Accounts accounts() const;
  Party busiest_communicator(int rank) const {
    return router_.stragglers().busiest_communicator(rank);
  }
  const JobView& job() const noexcept { return router_.diagnoser().job(); }

  std::string describe_rank(int rank) const;  // "rank 2 (h2, pid 4711)"
  const std::string& host_of(int rank) const { return router_.diagnoser().job().ranks[rank].host; }
  // Those of a lost host that the job goes on without count as ended.
  bool have_ranks_ended() const noexcept { return router_.diagnoser().have_ranks_ended(); }
  const std::optional<Verdict>& verdict() const noexcept { return router_.diagnoser().verdict(); }

 private:
  using Update = std::function<void(Diagnoser&)>;

  double age_seconds() const;
  void update(const Update& apply);
  void update_rank(int rank, const Update& apply);

  Router router_;
  Timer timer_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point wake_at_ = Clock::time_point::max();
};

}  // namespace ringrun::detail::control
