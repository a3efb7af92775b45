// Checks that the ranks of a communicator make the same calls, and keeps what a verdict needs.
//
// Every frame and post carries a signature: the digest of all calls so far, with the call's
// MpiType in place of the lowest byte. So the first exchange shows any earlier mismatch.
#pragma once

#include <cstdint>
#include <string>

#include "collectives/engine/planner.hpp"

namespace ringrun::detail {

class Agreement {
 public:
  Agreement(const Group& group, const EngineSettings& settings, Journal& journal);
  Agreement(const Agreement&) = delete;
  Agreement& operator=(const Agreement&) = delete;
  ~Agreement() { journal_.close(log_); }

  void begin(const Call& call, const Plan& plan) {
    digest_ = call.element_name == nullptr
                  ? log_.begin(plan.facts, call.spelling)
                  : log_.begin(with_element_name(plan.facts, call.element_name), call.spelling);
    signature_ = (digest_ & ~kTypeMask) | std::uint64_t(call.spelling.mpi_type);
    unconfirmed_calls_ = plan.synchronizes ? 0 : unconfirmed_calls_ + 1;
    if (!plan.synchronizes && unconfirmed_calls_ % kCallsPerArchiving == 0) archive();
  }
  void end() noexcept { log_.end(); }
  // A whole call that runs outside the engine. Ranks must agree on its kind alone.
  void note(Collective collective, const char* function) noexcept;

  std::uint64_t signature() const noexcept { return signature_; }
  // Throws Fault::mismatch, unless the calls agree or differ harmlessly.
  void check(std::uint64_t signature, int world_rank) {
    if (signature != signature_) [[unlikely]]
      judge(signature, world_rank);
  }
  [[noreturn]] void refuse_size(int world_rank, std::uint64_t sent_bytes,
                                std::uint64_t expected_bytes) const;

  // Of the latest call.
  std::uint64_t digest() const noexcept { return digest_; }
  CallId call_id() const noexcept { return {group_.context, log_.begun()}; }
  std::string call_name() const;  // "all_reduce #7"

 private:
  static constexpr std::uint64_t kTypeMask = 0xff;
  static constexpr std::uint64_t kCallsPerArchiving = kHistoryCalls / 2;

  static CallFacts with_element_name(CallFacts facts, const char* name);
  void archive();
  void judge(std::uint64_t signature, int world_rank);
  [[noreturn]] void refuse(const std::string& what, std::string_view remedy, int world_rank) const;

  const Group& group_;
  const EngineSettings& settings_;
  Journal& journal_;
  CallLog& log_;
  std::uint64_t digest_ = 0;
  std::uint64_t signature_ = 0;
  std::uint64_t unconfirmed_calls_ = 0;  // since the last one that hears from every rank
  bool has_warned_ = false;
};

}  // namespace ringrun::detail
