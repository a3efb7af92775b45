#include "runtime/control/digest_writer.hpp"

#include <algorithm>
#include <iterator>

namespace ringrun::detail::control {

void DigestWriter::collect(const Journal& journal, bool finalizing) {
  ++visits_;
  journal.visit([&](const CallLog& log, bool closed) { collect_from(log, finalizing || closed); });
  std::erase_if(progress_, [this](const auto& entry) {
    if (entry.second.visit == visits_) return false;
    if (entry.second.is_known) batches_.push_back({.context = entry.first, .is_last = true});
    return true;
  });
}

void DigestWriter::collect_from(const CallLog& log, bool is_over) {
  Progress& progress = progress_[log.context()];
  progress.visit = visits_;
  if (log.begun() <= progress.sent && is_over == progress.final) return;

  const std::vector<CallRecord> recent = log.recent(kHistoryCalls);
  const std::uint64_t last = recent.empty() ? 0 : recent.back().sequence;
  DigestBatch& batch = batches_.emplace_back(DigestBatch{.context = log.context(),
                                                         .last_sequence = last,
                                                         .final = is_over && last == log.begun(),
                                                         .is_first = !progress.is_known});
  // A rank that makes a whole history of calls between heartbeats sends only its latest digest.
  // Such ranks are seldom sampled at the same call, and the engine compares them itself.
  const bool fast = !batch.final && last - progress.seen >= kHistoryCalls;
  const std::uint64_t known = fast ? last - 1 : progress.sent;
  // Backwards, and only while consecutive: a record that was being overwritten is left out.
  for (auto record = recent.rbegin(); record != recent.rend(); ++record) {
    if (record->sequence <= known || record->sequence != last - batch.digests.size()) break;
    batch.digests.push_back(record->digest);
  }
  std::ranges::reverse(batch.digests);
  progress = {last, fast ? progress.sent : last, batch.final, true, visits_};
}

std::vector<DigestBatch> DigestWriter::take_batches() {
  constexpr std::ptrdiff_t kMostBatches = 256;
  const auto end = batches_.begin() + std::min(std::ssize(batches_), kMostBatches);
  std::vector<DigestBatch> taken(std::make_move_iterator(batches_.begin()),
                                 std::make_move_iterator(end));
  batches_.erase(batches_.begin(), end);
  return taken;
}

}  // namespace ringrun::detail::control
