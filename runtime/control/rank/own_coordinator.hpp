// Under other launchers there are no daemons, so rank 0 is both the coordinator and the relay of
// all ranks.
#pragma once

#include <optional>

#include "runtime/control/coordinator/coordinator.hpp"
#include "runtime/control/rank/connection_watch.hpp"
#include "runtime/control/relay/rank_server.hpp"
#include "runtime/control/services/name_table.hpp"
#include "runtime/control/wire/connect.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail::control {

class OwnCoordinator {
 public:
  // Listens at `address`, or throws.
  OwnCoordinator(asio::io_context& io, int size, const Options& options, const JobKey& key,
                 const std::string& address, std::function<void(const Verdict&)> on_verdict);

  std::uint16_t port() const noexcept { return port_; }
  // The port stays open for ranks that come back, so rank 0 takes its data connections there too.
  void pass_on_peers(Listener::OnConnection on_peer) { on_peer_ = std::move(on_peer); }
  // Fails the job, unless it has failed, and returns the verdict.
  const std::optional<Verdict>& leave();
  void drain() noexcept { server_.drain(std::chrono::seconds(1)); }
  // Runs `on_done`, perhaps at once, when all ranks have been told that the job has finalized. That
  // waits out an outage, since they would take rank 0's exit for a fault.
  void finish(Task on_done);

 private:
  void admit(Connection connection);

  std::chrono::seconds host_timeout_;
  NameTable names_;
  RankServer server_;
  Coordinator coordinator_;
  ConnectionWatch watch_;
  Timer next_drain_;
  Listener::OnConnection on_peer_;
  std::optional<Listener> listener_;
  std::uint16_t port_ = 0;
};

}  // namespace ringrun::detail::control
