#include "runtime/control/diagnosis/digest_table.hpp"

#include <algorithm>

#include "collectives/journal.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMostCommunicators = 4096;
constexpr std::size_t kMostDigestsPerRow = 4 * kHistoryCalls;

}  // namespace

std::optional<Conflict> DigestTable::record(int rank, const DigestBatch& batch) {
  if (rows_.size() >= kMostCommunicators) forget_unused_rows();
  Row& row = rows_[batch.context];
  row.last_use = ++uses_;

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
      return Conflict{batch.context, beyond->first, row.last_sequence->rank, beyond->second.rank};
    }
  }
  return std::nullopt;
}

void DigestTable::forget_unused_rows() {
  std::vector<std::uint64_t> uses;
  uses.reserve(rows_.size());
  for (const auto& [context, row] : rows_) uses.push_back(row.last_use);
  const auto median = uses.begin() + std::ssize(uses) / 2;
  std::nth_element(uses.begin(), median, uses.end());
  std::erase_if(rows_, [&](const auto& entry) { return entry.second.last_use < *median; });
}

}  // namespace ringrun::detail::control
