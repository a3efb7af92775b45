// The connections of the launcher or of a daemon to its children, and who lies behind each.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "runtime/control/wire/channel.hpp"

namespace ringrun::detail {

class Branches {
 public:
  struct Events {
    std::function<void(int child, const nlohmann::json& message, std::string_view bytes)>
        on_message;
    std::function<void(int child, const control::ChannelEnd& end)> on_end;  // it is dropped by then
  };

  explicit Branches(Events events) : events_(std::move(events)) {}

  void adopt(int child, std::unique_ptr<control::Channel> channel);
  void route(int host, int child) { routes_[host] = child; }
  void drop(int child) { children_.erase(child); }
  void drop_all() { children_.clear(); }
  bool reaches_host_of(int child) const;  // its kernel answers on its own connection

  // `host` may be kAllHosts. Does nothing if there is no way to it.
  void send(int host, const nlohmann::json& message, std::string_view bytes = {});
  // To each child whose socket has taken all that it was sent.
  void send_to_idle(const nlohmann::json& message);

 private:
  Events events_;
  std::map<int, std::unique_ptr<control::Channel>> children_;
  std::unordered_map<int, int> routes_;  // children, by host
};

}  // namespace ringrun::detail
