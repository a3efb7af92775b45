#include "collectives/engine/agreement.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kSameCallsRemedy =
    "all ranks must make the same collective calls in the same order";

static_assert(2 * Overflow::kRounds < kArchivedCalls);

}  // namespace

Agreement::Agreement(const Group& group, const EngineSettings& settings, Journal& journal)
    : group_(group),
      settings_(settings),
      journal_(journal),
      log_(journal.open(group.context, group.world_ranks)) {}

[[gnu::noinline]] CallFacts Agreement::with_element_name(CallFacts facts, const char* name) {
  facts.element_name = name;
  facts.signature = mix_text(facts.signature, name);
  return facts;
}

void Agreement::note(Collective collective, const char* function) noexcept {
  constexpr std::uint64_t kOutsideCall = mix_text(0, "outside the engine");
  digest_ = log_.begin({.collective = collective,
                        .type = DataType::custom,
                        .signature = mix(kOutsideCall, std::uint64_t(collective))},
                       {function});
  log_.end();
  unconfirmed_calls_ = 0;  // it leaves a gap in the archive
}

// This rank may be far ahead of one that will find a mismatch, and must then still know the call.
[[gnu::noinline]] void Agreement::archive() {
  log_.archive(kCallsPerArchiving);
  // Two ranks that both take the role of root never read each other's posts.
  if (group_.board == nullptr || unconfirmed_calls_ % Board::kCallsPerMilestone != 0) return;
  if (group_.board->agrees_at_milestone(log_.begun(), digest_)) return;
  refuse(fmt::format("another rank made different calls, at or before {}", call_name()),
         kSameCallsRemedy, kNoRank);
}

[[gnu::noinline]] void Agreement::judge(std::uint64_t signature, int world_rank) {
  const int own_rank = group_.world_ranks[group_.rank];
  if (((signature ^ signature_) & ~kTypeMask) != 0) {
    refuse(fmt::format("rank {} and rank {} made different calls, at or before {}", world_rank,
                       own_rank, call_name()),
           kSameCallsRemedy, world_rank);
  }
  std::pair first{world_rank, name_of(MpiType(signature & kTypeMask))};
  std::pair second{own_rank, name_of(MpiType(signature_ & kTypeMask))};
  if (first.second.empty() || second.second.empty() || !settings_.warn_of_types ||
      std::exchange(has_warned_, true))
    return;
  if (first < second) std::swap(first, second);  // so that both ends use the same words
  settings_.warn_of_types(fmt::format(
      "rank {} called {} with type {}; rank {} used {}; that does not change the result, but MPI "
      "requires the same type on all ranks",
      first.first, call_name(), first.second, second.first, second.second));
}

[[gnu::noinline]] void Agreement::refuse_size(int world_rank, std::uint64_t sent_bytes,
                                              std::uint64_t expected_bytes) const {
  refuse(fmt::format("rank {} sent {} bytes in {} where rank {} expected {}", world_rank,
                     sent_bytes, call_name(), group_.world_ranks[group_.rank], expected_bytes),
         "both ends of a block must give it the same size", world_rank);
}

void Agreement::refuse(const std::string& what, std::string_view remedy, int world_rank) const {
  journal_.note_mismatch(call_id());
  throw Error(Fault::mismatch, what, remedy, world_rank);
}

std::string Agreement::call_name() const {
  const CallRecord call = log_.find(log_.begun()).value_or(CallRecord{});
  return fmt::format(
      "{} #{}",
      call.spelling.function != nullptr
          ? call.spelling.function
          : name_collective(call.facts.collective, call.facts.uneven, journal_.uses_mpi_names()),
      call.sequence);
}

}  // namespace ringrun::detail
