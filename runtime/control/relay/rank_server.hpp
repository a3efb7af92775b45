// A relay with its ranks' connections.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "runtime/control/relay/relay.hpp"

namespace ringrun::detail::control {

class RankServer {
 public:
  RankServer(asio::io_context& io, RelaySettings settings);

  // Takes a channel whose dialler has Role::rank. `is_on_loopback` says that the rank reaches the
  // coordinator without leaving its host, or that the job has no other host.
  void adopt(std::unique_ptr<Channel> channel, bool is_on_loopback);
  Relay& relay() noexcept { return relay_; }

  Channel* channel_of(std::uint32_t rank) const;  // null unless it has joined and not left
  void resume(std::uint32_t rank, std::unique_ptr<SocketStream> stream);

  // Blocks until all that was sent to the ranks has arrived, and returns whether it has in time.
  bool drain(std::chrono::milliseconds timeout) noexcept;

 private:
  using Channels = std::list<std::unique_ptr<Channel>>;

  void take_join(Channels::iterator pending, const nlohmann::json& join, bool is_on_loopback);
  void send_table(const nlohmann::json& message, std::string_view table);

  std::vector<std::unique_ptr<Channel>> channels_;  // by place
  Channels pending_;                                // have not joined yet
  Relay relay_;
};

}  // namespace ringrun::detail::control
