// Under other launchers, a rank makes its connection to rank 0 again when that breaks or falls
// silent.
#pragma once

#include <optional>

#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail::control {

class Redialler {
 public:
  // `channel` is new, was dialled with `settings`, and outlives this. `on_lost` runs at most once:
  // when rank 0 is gone, or its host has been silent for the settings' timeout.
  Redialler(asio::io_context& io, Channel& channel, DialSettings settings, Channel::OnEnd on_lost);

  void check();  // about once a second
  bool is_dialling() const noexcept { return dialler_.has_value(); }

 private:
  void dial();
  void take_connection(Connection connection);
  void take_failure(const std::string& outcomes);

  asio::io_context& io_;
  Channel& channel_;
  DialSettings settings_;
  Channel::OnEnd on_lost_;
  std::optional<Dialler> dialler_;
};

}  // namespace ringrun::detail::control
