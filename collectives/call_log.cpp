#include "collectives/call_log.hpp"

#include <algorithm>

namespace ringrun::detail {

CallLog::CallLog(std::uint64_t context, std::vector<int> members)
    : context_(context), members_(std::move(members)) {}

std::optional<CallRecord> CallLog::find_recent(std::uint64_t sequence) const noexcept {
  constexpr auto kAcquire = std::memory_order_acquire;  // pairs with the stores in begin()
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
                           .element_name = entry.element_name.load(kAcquire)},
                          {entry.function.load(kAcquire), MpiType(packed >> 24 & 0xff)}};
  if (entry.sequence.load(kAcquire) != sequence) return std::nullopt;
  return record;
}

std::vector<CallRecord> CallLog::recent(std::uint64_t most) const {
  const std::uint64_t last = begun();
  std::vector<CallRecord> records;
  for (auto sequence = last + 1 - std::min({most, last, kHistoryCalls}); sequence <= last;
       ++sequence) {
    if (const auto record = find_recent(sequence)) records.push_back(*record);
  }
  return records;
}

std::optional<CallRecord> CallLog::find(std::uint64_t sequence) const {
  if (sequence == 0 || sequence > begun()) return std::nullopt;
  if (const auto record = find_recent(sequence)) return record;

  const std::lock_guard lock(archive_mutex_);
  if (!archive_) return std::nullopt;
  for (const Page& page : archive_->pages) {
    const std::uint64_t position = sequence - page.first_sequence;
    if (position >= page.calls.size()) continue;
    std::uint64_t digest = page.first_digest;
    for (std::uint64_t later = 1; later <= position; ++later)
      digest = mix(digest, page.kinds[page.calls[later]].first.signature);
    const auto& [facts, spelling] = page.kinds[page.calls[position]];
    return CallRecord{sequence, digest, facts, spelling};
  }
  return std::nullopt;
}

// Pages are used again, so that a steady loop allocates nothing.
CallLog::Page& CallLog::page_for(std::uint64_t sequence, std::uint64_t digest) {
  std::deque<Page>& pages = (archive_ ? *archive_ : archive_.emplace(Archive{})).pages;
  if (pages.empty()) {
    pages.emplace_back();
  } else if (pages.back().first_sequence + pages.back().calls.size() != sequence) {
    pages.resize(1);
  } else if (pages.back().calls.size() < Page::kCalls) {
    return pages.back();
  } else if (pages.size() * Page::kCalls < kArchivedCalls) {
    pages.emplace_back().calls.reserve(Page::kCalls);
  } else {
    std::rotate(pages.begin(), pages.begin() + 1, pages.end());
  }
  Page& page = pages.back();
  page.first_sequence = sequence;
  page.first_digest = digest;
  page.kinds.clear();
  page.calls.clear();
  return page;
}

void CallLog::archive(std::uint64_t calls) {
  constexpr auto kRelaxed = std::memory_order_relaxed;  // this thread is the writer
  const std::lock_guard lock(archive_mutex_);
  const std::uint64_t first = begun() + 1 - calls;
  Page& page = page_for(first, entries_[first % kHistoryCalls].digest.load(kRelaxed));
  for (std::uint64_t sequence = first; sequence < first + calls; ++sequence) {
    const Entry& entry = entries_[sequence % kHistoryCalls];
    const std::uint64_t signature = entry.signature.load(kRelaxed);
    const Spelling spelling{entry.function.load(kRelaxed),
                            MpiType(entry.packed.load(kRelaxed) >> 24 & 0xff)};
    std::uint16_t& kind = archive_->hints[signature % archive_->hints.size()];
    if (kind >= page.kinds.size() || page.kinds[kind].first.signature != signature ||
        page.kinds[kind].second != spelling) {
      kind = static_cast<std::uint16_t>(page.kinds.size());
      page.kinds.emplace_back(find_recent(sequence).value_or(CallRecord{}).facts, spelling);
    }
    page.calls.push_back(kind);
  }
}

}  // namespace ringrun::detail
