// A launcher for the worlds that a process spawns if ringrun did not start it. It is a child of
// this process, and ends those worlds if this process goes first.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/control/services/service_messages.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {

// `ringrun daemon spawner` writes its ticket to this descriptor, and closes it.
inline constexpr int kSpawnerTicketDescriptor = 3;

// Belongs to the thread that runs `io`.
class OwnLauncher {
 public:
  // Throws if the launcher cannot be started. `on_end` is called if it ends by itself, as it does
  // when a world fails. No reply follows that.
  OwnLauncher(asio::io_context& io, std::function<void(const std::string& how)> on_end);
  ~OwnLauncher();

  void ask(const control::ServiceRequest& request, control::Reply reply);

 private:
  void take_channel(std::unique_ptr<control::Channel> channel);

  std::function<void(const std::string&)> on_end_;
  pid_t pid_ = 0;
  std::optional<control::Dialler> dialler_;
  std::unique_ptr<control::Channel> channel_;
  std::vector<std::pair<control::ServiceRequest, control::Reply>> unsent_;
  control::PendingRequests requests_;
};

}  // namespace ringrun::detail
