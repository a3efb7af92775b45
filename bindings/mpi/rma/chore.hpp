// Work of one-sided communication that could not be finished at once.
#pragma once

#include <vector>

#include "transport/messaging/activity.hpp"
#include "transport/messaging/messenger.hpp"

namespace ringrun::detail::mpi::rma {

class Chore : public Activity {
  friend class Chores;

  bool is_scheduled_ = false;
};

// One activity for them all, since a chore may be destroyed with its window between two passes.
class Chores final : private Activity {
 public:
  explicit Chores(Messenger& messenger) : messenger_(messenger) {}

  // Has every pass advance it, until it has no work left.
  void schedule(Chore& chore) {
    if (std::exchange(chore.is_scheduled_, true)) return;
    scheduled_.push_back(&chore);
    if (!std::exchange(is_started_, true)) messenger_.start(*this);
  }
  void cancel(Chore& chore) noexcept {
    if (std::exchange(chore.is_scheduled_, false)) std::erase(scheduled_, &chore);
  }

 private:
  bool advance() override {
    for (std::size_t index = 0; index < scheduled_.size();) {
      if (scheduled_[index]->advance()) {
        ++index;
      } else {
        scheduled_[index]->is_scheduled_ = false;
        scheduled_[index] = scheduled_.back();
        scheduled_.pop_back();
      }
    }
    is_started_ = !scheduled_.empty();
    return is_started_;
  }

  Messenger& messenger_;
  std::vector<Chore*> scheduled_;
  bool is_started_ = false;
};

}  // namespace ringrun::detail::mpi::rma
