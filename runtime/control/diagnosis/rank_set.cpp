#include "runtime/control/diagnosis/rank_set.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ringrun::detail::control {

RankSet::RankSet(const std::vector<int>& ranks) {
  std::vector<Run> runs;
  for (const int rank : ranks) {
    if (runs.empty() || runs.back().end != rank) runs.push_back({rank, rank});
    ++runs.back().end;
  }
  *this = of_runs(std::move(runs));
}

RankSet RankSet::of_runs(std::vector<Run> runs) {
  std::ranges::sort(runs, {}, &Run::first);
  RankSet set;
  for (const Run& run : runs) {
    if (set.empty() || set.runs_.back().end < run.first) set.runs_.push_back(run);
    set.runs_.back().end = std::max(set.runs_.back().end, run.end);
  }
  return set;
}

std::size_t RankSet::size() const noexcept {
  std::size_t count = 0;
  for (const Run& run : runs_) count += run.end - run.first;
  return count;
}

bool RankSet::contains(int rank) const {
  const auto run = std::ranges::upper_bound(runs_, rank, {}, &Run::end);
  return run != runs_.end() && run->first <= rank;
}

RankSet RankSet::without(const std::vector<int>& rising_ranks) const {
  RankSet rest;
  auto left_out = rising_ranks.begin();
  for (Run run : runs_) {
    for (; left_out != rising_ranks.end() && *left_out < run.end; ++left_out) {
      if (*left_out > run.first) rest.runs_.push_back({run.first, *left_out});
      run.first = std::max(run.first, *left_out + 1);
    }
    if (run.first < run.end) rest.runs_.push_back(run);
  }
  return rest;
}

std::string RankSet::text() const {
  if (empty()) return "no rank";
  std::string text = size() == 1 ? "rank " : "ranks ";
  for (const Run& run : runs_) {
    text += fmt::format("{}{}", &run == runs_.data() ? "" : ",", run.first);
    if (run.end > run.first + 1) text += fmt::format("-{}", run.end - 1);
  }
  return text;
}

}  // namespace ringrun::detail::control
