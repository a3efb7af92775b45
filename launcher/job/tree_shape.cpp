#include "launcher/job/tree_shape.hpp"

#include <utility>

#include "launcher/daemon/tree/envelope.hpp"

namespace ringrun::detail {

TreeShape::TreeShape(const std::vector<JobHost>& hosts, int fan_out, Orders orders)
    : orders_(std::move(orders)), places_(hosts.size(), {kLauncher}), unsettled_(hosts.size()) {
  for (int host = fan_out; fan_out > 0 && host < std::ssize(hosts); ++host) {
    if (hosts[host].method == StartMethod::fork) continue;  // nothing is nearer than the launcher
    places_[host].parent = host / fan_out - 1;
    places_[places_[host].parent].children.push_back(host);
  }
}

void TreeShape::note_connected(int host) {
  places_[host].is_connected = true;
  move_if_due(host);
}

// A host listens only once it is settled, so none moves that has children.
void TreeShape::note_settled(int host) {
  if (std::exchange(places_[host].is_settled, true)) return;
  --unsettled_;
  if (!places_[host].children.empty()) orders_.listen(host);
}

void TreeShape::note_listening(int host, int port) {
  places_[host].port = port;
  for (const int child : places_[host].children) move_if_due(child);
}

void TreeShape::move_if_due(int host) {
  const Place& place = places_[host];
  const int port = place.parent == kLauncher ? 0 : places_[place.parent].port;
  if (!place.is_connected || port < 0) return;
  port == 0 ? note_settled(host) : orders_.move(host, place.parent, port);
}

}  // namespace ringrun::detail
