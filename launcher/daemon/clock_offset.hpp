// The launcher's clock less a daemon's, from questions and answers. The launcher reads its clock
// between the two, so each pair bounds the offset on both sides.
#pragma once

#include <cstdint>

namespace ringrun::detail {

struct OffsetBounds {
  std::int64_t least_ns = INT64_MIN;
  std::int64_t most_ns = INT64_MAX;
  std::int64_t taken_at_ns = 0;
  int answers = 0;

  // The times of asking and of hearing are the daemon's.
  void narrow(std::int64_t asked_at_ns, std::int64_t answer_ns, std::int64_t heard_at_ns);
};

// From bounds at a job's start and at its end, between which the clocks may drift apart.
class ClockOffset {
 public:
  // `last` must have an answer.
  ClockOffset(const OffsetBounds& first, const OffsetBounds& last);

  std::int64_t to_launchers_ns(std::int64_t own_ns) const;
  std::int64_t error_ns() const noexcept { return error_ns_; }  // if the drift is steady

 private:
  std::int64_t at_ns_ = 0;
  std::int64_t offset_ns_ = 0;
  double drift_ = 0;
  std::int64_t error_ns_ = 0;
};

}  // namespace ringrun::detail
