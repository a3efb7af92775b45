#include "launcher/daemon/tree/branches.hpp"

#include "launcher/daemon/tree/envelope.hpp"

namespace ringrun::detail {

void Branches::adopt(int child, std::unique_ptr<control::Channel> channel) {
  channel->start(std::bind_front(events_.on_message, child),
                 [this, child](const control::ChannelEnd& end) {
                   drop(child);
                   events_.on_end(child, end);
                 });
  children_[child] = std::move(channel);
  route(child, child);
}

bool Branches::reaches_host_of(int child) const {
  const auto found = children_.find(child);
  return found != children_.end() && !found->second->is_host_out_of_reach();
}

void Branches::send(int host, const nlohmann::json& message, std::string_view bytes) {
  if (host == kAllHosts) {
    for (const auto& [child, channel] : children_) channel->send(message, bytes);
  } else if (const auto route = routes_.find(host); route != routes_.end()) {
    const auto child = children_.find(route->second);
    if (child != children_.end()) child->second->send(message, bytes);
  }
}

void Branches::send_to_idle(const nlohmann::json& message) {
  for (const auto& [child, channel] : children_) {
    if (channel->queued_bytes() == 0) channel->send(message);
  }
}

}  // namespace ringrun::detail
