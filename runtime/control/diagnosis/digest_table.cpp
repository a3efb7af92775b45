#include "runtime/control/diagnosis/digest_table.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMostUnheldRows = 4096;
constexpr std::size_t kMostDigestsPerRow = 4 * kHistoryCalls;

}  // namespace

std::optional<Conflict> DigestTable::record(int rank, const DigestBatch& batch) {
  Row& row = use_row(batch);
  std::uint64_t sequence = batch.last_sequence - batch.digests.size();
  for (const std::uint64_t digest : batch.digests) {
    const Entry& known = row.digests.try_emplace(++sequence, Entry{digest, rank}).first->second;
    if (known.value != digest) return Conflict{batch.context, sequence, rank, known.rank};
  }
  while (row.digests.size() > kMostDigestsPerRow) row.digests.erase(row.digests.begin());

  if (batch.final && (!row.last_sequence || batch.last_sequence < row.last_sequence->value)) {
    row.last_sequence = {batch.last_sequence, rank};
  }
  if (row.last_sequence) {
    const auto beyond = row.digests.upper_bound(row.last_sequence->value);
    if (beyond != row.digests.end()) {
      return Conflict{batch.context, row.last_sequence->value + 1, row.last_sequence->rank,
                      beyond->second.rank};
    }
  }
  return std::nullopt;
}

bool DigestTable::is_overtaken(const CallId& call) const {
  const auto row = rows_.find(call.context);
  if (row == rows_.end() || row->second.digests.empty()) return false;
  return row->second.digests.rbegin()->first >= call.sequence + kHistoryCalls;
}

DigestTable::Row& DigestTable::use_row(const DigestBatch& batch) {
  Row& row = rows_[batch.context];
  unheld_.erase(row.last_use);
  row.last_use = ++uses_;
  row.holders += int(batch.is_first) - int(batch.is_last);
  if (row.holders <= 0) unheld_[row.last_use] = batch.context;
  if (unheld_.size() > kMostUnheldRows) rows_.erase(unheld_.extract(unheld_.begin()).mapped());
  return row;
}

}  // namespace ringrun::detail::control
