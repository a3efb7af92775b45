#include "collectives/journal.hpp"

#include <algorithm>

namespace ringrun::detail {

CallLog::CallLog(std::uint64_t context, std::vector<int> members)
    : context_(context), members_(std::move(members)) {}

std::vector<CallRecord> CallLog::recent(std::uint64_t most) const {
  constexpr auto kAcquire = std::memory_order_acquire;  // pairs with the stores in begin()
  const std::uint64_t last = begun();
  std::vector<CallRecord> records;
  for (auto sequence = last + 1 - std::min({most, last, kHistoryCalls}); sequence <= last;
       ++sequence) {
    const Entry& entry = entries_[sequence % kHistoryCalls];
    const std::uint64_t packed = entry.packed.load(kAcquire);
    const CallRecord record{sequence,
                            entry.digest.load(kAcquire),
                            {.collective = static_cast<Collective>(packed & 0xff),
                             .type = static_cast<DataType>(packed >> 8 & 0xff),
                             .uneven = (packed >> 16 & 1) != 0,
                             .root = static_cast<std::int32_t>(packed >> 32),
                             .count = entry.count.load(kAcquire),
                             .op = entry.op.load(kAcquire),
                             .signature = entry.signature.load(kAcquire),
                             .element_name = entry.element_name.load(kAcquire)}};
    if (entry.sequence.load(kAcquire) == sequence) records.push_back(record);
  }
  return records;
}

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
  const std::lock_guard lock(mutex_);
  wait_ = std::move(wait);
}

std::vector<CommunicatorReport> Journal::communicators(std::uint64_t most_calls) const {
  const std::lock_guard lock(mutex_);
  std::vector<CommunicatorReport> reports;
  for (const std::list<CallLog>* logs : {&logs_, &closed_logs_, &released_logs_}) {
    const bool closed = logs != &logs_;
    for (const CallLog& log : *logs) {
      const std::uint64_t ended = log.ended();  // read first, so that it never exceeds begun()
      reports.push_back(
          {log.context(), log.members(), log.begun(), ended, log.recent(most_calls), closed});
    }
  }
  return reports;
}

std::optional<Wait> Journal::wait() const {
  const std::lock_guard lock(mutex_);
  return wait_;
}

}  // namespace ringrun::detail
