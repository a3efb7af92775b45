#include "collectives/journal.hpp"

#include "collectives/call_name.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail {

CallLog& Journal::open(std::uint64_t context, std::vector<int> members) {
  const std::lock_guard lock(mutex_);
  CallLog& log = logs_.emplace_back(context, std::move(members));
  positions_[context] = std::prev(logs_.end());
  return log;
}

void Journal::close(const CallLog& log) {
  const std::lock_guard lock(mutex_);
  closed_logs_.splice(closed_logs_.end(), logs_, positions_.at(log.context()));
}

// A few logs are kept: if another rank finds a mismatch later, they help to name the culprit.
void Journal::release(std::uint64_t context) {
  const std::lock_guard lock(mutex_);
  constexpr std::size_t kReleasedLogsKept = 16;
  released_logs_.splice(released_logs_.end(), closed_logs_, positions_.extract(context).mapped());
  if (released_logs_.size() > kReleasedLogsKept) released_logs_.pop_front();
}

void Journal::set_wait(std::optional<Wait> wait) {
  if (wait && CallName::current() != nullptr)
    wait->call = name_wait(CallName::current(), wait->call);
  const std::lock_guard lock(mutex_);
  wait_ = std::move(wait);
}

void Journal::note_mismatch(const CallId& call) {
  const std::lock_guard lock(mutex_);
  if (!mismatch_) mismatch_ = call;
}

void Journal::visit(const std::function<void(const CallLog&, bool)>& visitor) const {
  const std::lock_guard lock(mutex_);
  for (const std::list<CallLog>* logs : {&logs_, &closed_logs_, &released_logs_}) {
    for (const CallLog& log : *logs) visitor(log, logs != &logs_);
  }
}

std::vector<int> Journal::members(std::uint64_t context) const {
  const std::lock_guard lock(mutex_);
  const auto found = positions_.find(context);
  return found == positions_.end() ? std::vector<int>() : found->second->members();
}

std::optional<CallId> Journal::mismatch() const {
  const std::lock_guard lock(mutex_);
  return mismatch_;
}

std::optional<Wait> Journal::wait() const {
  const std::lock_guard lock(mutex_);
  return wait_;
}

}  // namespace ringrun::detail
