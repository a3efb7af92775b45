// The thread that opens and replaces the legs of all of a rank's links. It answers the peers while
// the rank computes, and keeps the calls that can block away from the data path. While all legs
// work, it sleeps.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "transport/verbs/mailbox.hpp"
#include "transport/verbs/rails.hpp"

namespace ringrun::detail {

class PeerPaths;

class Pathfinder {
 public:
  Pathfinder(const Rails& rails, VerbsApi& api);

  // In the order of the rail's partitions.
  std::deque<Mailbox>& mailboxes(std::size_t rail) noexcept { return mailboxes_[rail]; }

  // Any thread may call these two. `paths` must outlive the pathfinder, and belongs to its thread.
  void add(PeerPaths& paths);
  void post(PeerPaths& paths, std::function<void(Instant now)> task);

 private:
  Instant step();
  void schedule(PeerPaths& paths, Instant due);

  VerbsApi& api_;
  RouteMaker route_maker_;
  std::deque<std::deque<Mailbox>> mailboxes_;
  std::map<std::uint64_t, PeerPaths*> by_token_;
  // By token, so that the order does not depend on addresses.
  std::set<std::pair<Instant, std::uint64_t>> agenda_;
  std::map<std::uint64_t, Instant> due_;

  std::mutex mutex_;
  std::vector<std::pair<PeerPaths*, std::function<void(Instant)>>> tasks_;
  std::unique_ptr<Background> thread_;  // last, so that it ends first
};

}  // namespace ringrun::detail
