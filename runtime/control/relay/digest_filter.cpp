#include "runtime/control/relay/digest_filter.hpp"

namespace ringrun::detail::control {

bool DigestFilter::keep_news(DigestBatch& batch) {
  constexpr std::size_t kMostKeptDigests = 4 * kHistoryCalls;
  Sent& sent = sent_[batch.context];
  std::uint64_t sequence = batch.last_sequence - batch.digests.size();
  std::ptrdiff_t known = 0;  // at the front
  bool has_news = false;
  for (const std::uint64_t digest : batch.digests) {
    const auto [entry, is_new] = sent.digests.try_emplace(++sequence, digest);
    has_news |= is_new || entry->second != digest;
    if (!has_news) ++known;
  }
  batch.digests.erase(batch.digests.begin(), batch.digests.begin() + known);
  while (sent.digests.size() > kMostKeptDigests) sent.digests.erase(sent.digests.begin());

  batch.final &= !sent.final_sequence || batch.last_sequence < *sent.final_sequence;
  if (batch.final) sent.final_sequence = batch.last_sequence;
  if (batch.is_first) batch.is_first = ++sent.holders == 1;
  if (batch.is_last) batch.is_last = --sent.holders == 0;
  if (sent.holders <= 0) sent_.erase(batch.context);
  return has_news || batch.final || batch.is_first || batch.is_last;
}

}  // namespace ringrun::detail::control
