// A set of ranks, kept as runs. "Any rank of the job" then costs two numbers and not one for each.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

namespace ringrun::detail::control {

class RankSet {
 public:
  struct Run {
    int first = 0;
    int end = 0;  // one past the last
  };

  RankSet() = default;
  // These three take any order, and repeats.
  RankSet(const std::vector<int>& ranks);  // NOLINT(google-explicit-constructor)
  RankSet(std::initializer_list<int> ranks) : RankSet(std::vector<int>(ranks)) {}
  static RankSet of_runs(std::vector<Run> runs);

  const std::vector<Run>& runs() const noexcept { return runs_; }  // rising, with gaps between
  bool empty() const noexcept { return runs_.empty(); }
  std::size_t size() const noexcept;
  bool contains(int rank) const;
  RankSet without(const std::vector<int>& rising_ranks) const;
  std::string text() const;  // as format_ranks() writes it

 private:
  std::vector<Run> runs_;
};

}  // namespace ringrun::detail::control
