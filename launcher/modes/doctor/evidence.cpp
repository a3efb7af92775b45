#include "launcher/modes/doctor/evidence.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <numeric>
#include <utility>

namespace ringrun::detail::doctor {
namespace {

// Weights are log-likelihood ratios, in this unit.
constexpr double kWeightOfBit = 5;
constexpr int kMostFastWeight = 16;  // of a fast flow in a round whose others were all slow
constexpr int kSurpriseWeight = 8;   // of one that was expected to be slow

Grouping renumbered(Grouping grouping) {
  std::map<int, int> numbers;
  for (int& group : grouping) group = numbers.try_emplace(group, numbers.size()).first->second;
  return grouping;
}

}  // namespace

std::vector<std::vector<int>> members_of(const Grouping& grouping) {
  std::vector<std::vector<int>> members(std::ranges::max(grouping) + 1);
  for (int host = 0; host < std::ssize(grouping); ++host) members[grouping[host]].push_back(host);
  return members;
}

void Evidence::add(const Round& round, const std::vector<bool>& is_slow, const Grouping* loaded) {
  const auto slow_flows = static_cast<int>(std::count(is_slow.begin(), is_slow.end(), true));
  const int fast_weight = 1 + kMostFastWeight * slow_flows / static_cast<int>(round.size());
  for (std::size_t flow = 0; flow < round.size(); ++flow) {
    const auto [from, to] = round[flow];
    const bool is_surprise = loaded != nullptr && (*loaded)[from] != (*loaded)[to];
    const int weight = std::max(fast_weight, is_surprise ? kSurpriseWeight : 0);
    for (Tie* tie : {&ties_[from][to], &ties_[to][from]}) {
      tie->weight += is_slow[flow] ? -kSlowWeight : weight;
      tie->slow_flows += is_slow[flow] ? 1 : 0;
      ++tie->flows;
    }
  }
}

// `hosts` are of one group, and sorted. They may also start a new one. Returns whether they moved.
bool Evidence::move_to_best_group(const std::vector<int>& hosts, bool joins_strangers,
                                  Grouping& grouping) const {
  const int own = grouping[hosts.front()];
  std::vector<int> sizes(grouping.size());
  std::vector<int> weights(grouping.size());
  for (const int group : grouping) ++sizes[group];
  sizes[own] -= static_cast<int>(hosts.size());
  for (const int host : hosts) {
    for (const auto& [other, tie] : ties_[host]) {
      if (!std::ranges::binary_search(hosts, other)) weights[grouping[other]] += tie.weight;
    }
  }
  const auto merit = [&](int group) {
    return std::pair(weights[group], joins_strangers ? sizes[group] : 0);
  };
  int best = own;
  for (int group = 0; group < std::ssize(grouping); ++group) {
    if (merit(group) > merit(best)) best = group;
  }
  for (const int host : hosts) grouping[host] = best;
  return best != own;
}

// It ends, since each move adds weight within groups, or keeps that and leaves fewer groups.
Grouping Evidence::improve(Grouping grouping) const {
  for (const bool joins_strangers : {false, true}) {
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (int host = 0; host < std::ssize(grouping); ++host) {
        has_moved |= move_to_best_group({host}, false, grouping);
      }
      for (int group = 0; group < std::ssize(grouping); ++group) {
        std::vector<int> hosts;
        for (int host = 0; host < std::ssize(grouping); ++host) {
          if (grouping[host] == group) hosts.push_back(host);
        }
        if (!hosts.empty()) has_moved |= move_to_best_group(hosts, joins_strangers, grouping);
      }
    }
  }
  return renumbered(std::move(grouping));
}

// More groups always fit chance results better, so naming each host's group has a price.
double Evidence::score(const Grouping& grouping) const {
  const std::vector<std::vector<int>> members = members_of(grouping);
  double score = 0;
  for (int host = 0; host < std::ssize(grouping); ++host) {
    const double share = double(members[grouping[host]].size()) / double(grouping.size());
    score += kWeightOfBit * std::log2(share);
    for (const auto& [other, tie] : ties_[host]) {
      if (other > host && grouping[other] == grouping[host]) score += tie.weight;
    }
  }
  return score;
}

Grouping Evidence::best_grouping(const Grouping& guess) const {
  Grouping apart(ties_.size());
  std::iota(apart.begin(), apart.end(), 0);
  const Grouping fresh = improve(std::move(apart));
  const Grouping kept = improve(guess);
  return score(fresh) > score(kept) ? fresh : kept;
}

std::vector<int> Evidence::margins(const Grouping& grouping) const {
  const int groups = std::ranges::max(grouping) + 1;
  std::vector<int> margins;
  margins.reserve(grouping.size());
  for (int host = 0; host < std::ssize(grouping); ++host) {
    std::vector<int> weights(groups);
    for (const auto& [other, tie] : ties_[host]) weights[grouping[other]] += tie.weight;
    const int own = std::exchange(weights[grouping[host]], INT_MIN / 2);
    margins.push_back(own - std::ranges::max(weights));
  }
  return margins;
}

std::vector<Pair> Evidence::doubtful_borders(const Grouping& grouping) const {
  const int groups = std::ranges::max(grouping) + 1;
  std::vector weights(groups, std::vector<int>(groups));
  for (int host = 0; host < std::ssize(grouping); ++host) {
    for (const auto& [other, tie] : ties_[host])
      weights[grouping[host]][grouping[other]] += tie.weight;
  }
  std::vector<Pair> borders;
  for (int group = 0; group < groups; ++group) {
    for (int other = 0; other < group; ++other) {
      if (weights[group][other] > -3 * kSlowWeight) borders.push_back({group, other});
    }
  }
  return borders;
}

std::vector<std::vector<int>> Evidence::flows_by_group(const Grouping& grouping) const {
  std::vector flows(grouping.size(), std::vector<int>(std::ranges::max(grouping) + 1));
  for (int host = 0; host < std::ssize(grouping); ++host) {
    for (const auto& [other, tie] : ties_[host]) flows[host][grouping[other]] += tie.flows;
  }
  return flows;
}

int Evidence::flows_between(int host, int other) const {
  const auto found = ties_[host].find(other);
  return found == ties_[host].end() ? 0 : found->second.flows;
}

bool Evidence::bears_out(const Grouping& grouping) const {
  constexpr double kLeastSlowAcross = 0.12;
  constexpr double kLeastContrast = 4;
  const std::vector<std::vector<int>> members = members_of(grouping);
  std::array<Tie, 2> sums;  // within groups, and across them
  for (int host = 0; host < std::ssize(grouping); ++host) {
    for (const auto& [other, tie] : ties_[host]) {
      // What slows a lone host may be its own link.
      if (members[grouping[host]].size() == 1 || members[grouping[other]].size() == 1) continue;
      Tie& sum = sums[grouping[other] == grouping[host] ? 0 : 1];
      sum.flows += tie.flows;
      sum.slow_flows += tie.slow_flows;
    }
  }
  if (sums[0].flows == 0 || sums[1].flows == 0) return false;
  const auto slow_share = [](const Tie& sum) { return double(sum.slow_flows) / sum.flows; };
  return slow_share(sums[1]) >= std::max(kLeastSlowAcross, kLeastContrast * slow_share(sums[0]));
}

}  // namespace ringrun::detail::doctor
