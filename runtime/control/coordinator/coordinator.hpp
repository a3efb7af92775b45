// The server to which every rank of a job connects. It starts the job, watches it, and gives its
// verdict. It runs in ringrun's launcher, or in rank 0 under other launchers.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/control/coordinator/router.hpp"
#include "runtime/control/wire/channel.hpp"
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
  Coordinator(asio::io_context& io, CoordinatorSettings settings);

  // Takes a channel whose dialler has Role::rank.
  void adopt(std::unique_ptr<Channel> channel);

  void serve_requests(Router::OnRequest serve) { router_.serve_requests(std::move(serve)); }

  void rank_started(int rank, int pid);
  void rank_ended(int rank, int wait_status);  // as from waitpid
  void rank_stopped(int rank, int signal);
  void rank_continued(int rank);
  // Gives the verdict "host h2 (ranks 2-3) " + `what_happened`: "has not answered for 10 s".
  void host_lost(const std::string& host, const std::string& what_happened);

  // Gives a verdict that the coordinator's owner has reached itself, unless there is one already.
  void fail(const Verdict& verdict);
  // The user is ending the job, so nothing that follows is a fault. The ranks can
  // still communicate while they save their work, until one of them is gone.
  void begin_shutdown();

  // Asks all ranks where they are. Answers within a second, with lines for log_notice.
  void request_status(std::function<void(const std::string& text)> on_status);

  std::string describe_rank(int rank) const;  // "rank 2 (h2, pid 4711)"
  const std::optional<Verdict>& verdict() const noexcept { return router_.diagnoser().verdict(); }

  // Blocks until all that was sent to the ranks has arrived, for a second at most.
  void flush() noexcept;

 private:
  using Update = std::function<void(Diagnoser&)>;
  using Channels = std::list<std::unique_ptr<Channel>>;

  void update(const Update& apply);
  void update_rank(int rank, const Update& apply);
  void take_join(Channels::iterator pending, const nlohmann::json& join);
  void handle(int rank, const Task& handler);
  void lose(int rank, const ChannelEnd& end);

  std::vector<std::unique_ptr<Channel>> channels_;  // by rank
  Channels pending_;                                // have not joined yet
  Router router_;
  Timer timer_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point wake_at_ = Clock::time_point::max();
};

}  // namespace ringrun::detail::control
