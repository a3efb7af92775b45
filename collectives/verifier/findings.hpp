// Collects the problems of one verification and names the place of each.
#pragma once

#include <string>
#include <vector>

#include "collectives/verifier/verifier.hpp"

namespace ringrun::detail {

struct StepPlace {
  int rank = -1;
  int lane = -1;
  int step = -1;
};

class Findings {
 public:
  explicit Findings(std::string lane_word) : lane_word_(std::move(lane_word)) {}

  void add(Problem::Kind kind, StepPlace place, const std::string& what);
  std::string name(StepPlace place) const;  // "rank 2, lane 8, step 0"
  const std::string& lane_word() const { return lane_word_; }

  bool any() const { return !problems_.empty(); }
  bool full() const { return problems_.size() >= kMostProblems; }
  std::vector<Problem> take() { return std::move(problems_); }

 private:
  static constexpr std::size_t kMostProblems = 10;

  std::string lane_word_;
  std::vector<Problem> problems_;
};

}  // namespace ringrun::detail
