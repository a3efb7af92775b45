#include "transport/verbs/pathfinder.hpp"

#include <algorithm>

#include "transport/verbs/peer_paths.hpp"

namespace ringrun::detail {
namespace {

// Between two looks at the mailboxes, which hold few notes.
constexpr int kLinksPerStep = 8;

}  // namespace

Pathfinder::Pathfinder(const Rails& rails, VerbsApi& api) : api_(api), route_maker_(api) {
  std::vector<int> descriptors;
  for (const Rail& rail : rails) {
    std::deque<Mailbox>& boxes = mailboxes_.emplace_back();
    for (const Partition& partition : rail.device->partitions()) {
      descriptors.push_back(boxes.emplace_back(*rail.device, partition, route_maker_).descriptor());
    }
  }
  thread_ = api.run_in_background(descriptors, [this] { return step(); });
}

void Pathfinder::add(PeerPaths& paths) {
  post(paths, [](Instant) {});
}

void Pathfinder::post(PeerPaths& paths, std::function<void(Instant)> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.emplace_back(&paths, std::move(task));
  }
  thread_->wake();
}

void Pathfinder::schedule(PeerPaths& paths, Instant due) {
  const std::uint64_t token = paths.token();
  agenda_.erase({std::exchange(due_[token], due), token});
  if (due != Instant::max()) agenda_.emplace(due, token);
}

Instant Pathfinder::step() {
  std::unique_lock lock(mutex_);
  const auto tasks = std::exchange(tasks_, {});
  lock.unlock();
  for (const auto& [paths, task] : tasks) {
    by_token_[paths->token()] = paths;
    task(api_.now());
    schedule(*paths, api_.now());
  }

  for (std::size_t rail = 0; rail < mailboxes_.size(); ++rail) {
    for (Mailbox& mailbox : mailboxes_[rail]) {
      for (const PathNote& note : mailbox.take_notes()) {
        const auto found = by_token_.find(note.token);
        if (found == by_token_.end()) continue;
        found->second->take(note, rail, api_.now());
        schedule(*found->second, api_.now());
      }
    }
  }

  for (int count = 0; count < kLinksPerStep && !agenda_.empty(); ++count) {
    const auto [due, token] = *agenda_.begin();
    if (due > api_.now()) break;
    PeerPaths& paths = *by_token_.at(token);
    schedule(paths, paths.tend(api_.now()));
  }
  return std::min(route_maker_.tend(), agenda_.empty() ? Instant::max() : agenda_.begin()->first);
}

}  // namespace ringrun::detail
