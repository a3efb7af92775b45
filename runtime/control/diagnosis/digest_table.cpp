#include "runtime/control/diagnosis/digest_table.hpp"

#include <algorithm>

#include "collectives/journal.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMostCommunicators = 4096;
constexpr std::size_t kMostDigestsPerPage = 4 * kHistoryCalls;

}  // namespace

std::optional<Conflict> DigestTable::record(int rank, const Marks& marks) {
  if (pages_.size() >= kMostCommunicators) forget_unused_pages();
  Page& page = pages_[marks.context];
  page.last_use = ++uses_;

  std::uint64_t sequence = marks.last_sequence - marks.digests.size();
  for (const std::uint64_t digest : marks.digests) {
    const Entry& known = page.digests.try_emplace(++sequence, Entry{digest, rank}).first->second;
    if (known.value != digest) return Conflict{marks.context, sequence, rank, known.rank};
  }
  while (page.digests.size() > kMostDigestsPerPage) page.digests.erase(page.digests.begin());

  if (marks.final && (!page.last_sequence || marks.last_sequence < page.last_sequence->value)) {
    page.last_sequence = {marks.last_sequence, rank};
  }
  if (page.last_sequence) {
    const auto beyond = page.digests.upper_bound(page.last_sequence->value);
    if (beyond != page.digests.end()) {
      return Conflict{marks.context, beyond->first, page.last_sequence->rank, beyond->second.rank};
    }
  }
  return std::nullopt;
}

void DigestTable::forget_unused_pages() {
  std::vector<std::uint64_t> uses;
  uses.reserve(pages_.size());
  for (const auto& [context, page] : pages_) uses.push_back(page.last_use);
  const auto median = uses.begin() + std::ssize(uses) / 2;
  std::nth_element(uses.begin(), median, uses.end());
  std::erase_if(pages_, [&](const auto& entry) { return entry.second.last_use < *median; });
}

}  // namespace ringrun::detail::control
