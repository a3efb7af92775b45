// Finds the first call in which ranks differ, however far they have gone since.
//
// A digest covers all calls before it, so digests are equal up to that call and differ from it on.
// Each survey asks for evenly spaced calls, and the next for those in the gap where they part.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/control/diagnosis/digest_table.hpp"
#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {

// The earliest of the probed calls at which two ranks' answers differ.
std::optional<Conflict> find_conflict(const JobView& job, const Probe& probe);

class CallSearch {
 public:
  // Two ranks are known to differ at `call` or before it.
  explicit CallSearch(const CallId& call);

  const Probe& probe() const noexcept { return probe_; }
  // Takes the answers to probe(). Returns whether there is a new one to ask.
  bool narrow(const JobView& job);

 private:
  CallId call_;
  Probe probe_;
  std::uint64_t floor_;  // the search stays above this call
};

}  // namespace ringrun::detail::control
