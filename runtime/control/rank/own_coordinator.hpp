// Under other launchers there are no daemons, so rank 0 is both the coordinator and the relay of
// all ranks.
#pragma once

#include <optional>

#include "runtime/control/coordinator/coordinator.hpp"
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
  void stop_listening() { listener_.reset(); }
  // Fails the job, unless it has failed, and returns the verdict.
  const std::optional<Verdict>& leave();
  void drain() noexcept { server_.drain(); }

 private:
  NameTable names_;
  RankServer server_;
  Coordinator coordinator_;
  std::optional<Listener> listener_;
  std::uint16_t port_ = 0;
};

}  // namespace ringrun::detail::control
