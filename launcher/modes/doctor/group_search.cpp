#include "launcher/modes/doctor/group_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <list>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>

#include "launcher/modes/doctor/evidence.hpp"

namespace ringrun::detail::doctor {
namespace {

constexpr int kMostOpenRounds = 8;
constexpr int kMostCalmRounds = 12;  // after which a suspicion is dropped
constexpr int kSteadyLoads = 3;
constexpr double kLeastSlowShare = 0.55;
constexpr int kSureMargin = 2 * Evidence::kSlowWeight;

// Of two runs of one round. A full link slows mostly the same flows again, and noise slows others.
std::vector<bool> confirmed(const std::vector<bool>& first, const std::vector<bool>& second) {
  std::vector<bool> both(first.size());
  std::vector<bool> either(first.size());
  int surplus = 0;
  for (std::size_t flow = 0; flow < first.size(); ++flow) {
    both[flow] = first[flow] && second[flow];
    either[flow] = first[flow] || second[flow];
    surplus += both[flow] ? 2 : either[flow] ? -1 : 0;
  }
  return surplus >= 0 ? either : both;
}

// Looks for narrow links among some hosts, which it numbers from 0. Until it suspects one, each
// host sends to the one so many places on, in some order. From then on two rounds in three load
// the suspected cuts, and one of those two tests hosts against their own groups meanwhile.
class Division {
 public:
  Division(HostList hosts, const std::vector<HostList>& orders)
      : hosts_(std::move(hosts)),
        size_(static_cast<int>(hosts_.size())),
        evidence_(size_),
        grouping_(size_),
        random_(size_) {
    for (auto order = orders.rbegin(); order != orders.rend(); ++order) {
      HostList own;
      for (const int host : *order) {
        const auto found = std::ranges::find(hosts_, host);
        if (found != hosts_.end()) own.push_back(static_cast<int>(found - hosts_.begin()));
      }
      if (std::ranges::count(likely_orders_, own) == 0) likely_orders_.push_back(std::move(own));
    }
  }

  Round plan_round() {
    if (unconfirmed_.empty()) round_ = next_round();
    Round flows;
    for (const Pair flow : round_) flows.push_back({hosts_[flow.from], hosts_[flow.to]});
    return flows;
  }

  std::size_t planned_flows() const { return round_.size(); }

  // A full link slows many flows. If only a few are slow, a busy host may be the cause, so the
  // round runs again.
  void record(std::vector<bool> is_slow) {
    const auto slow_flows = std::count(is_slow.begin(), is_slow.end(), true);
    if (unconfirmed_.empty() && slow_flows > 0 && slow_flows <= std::max(2, size_ / 8)) {
      unconfirmed_ = std::move(is_slow);
      return;
    }
    if (!unconfirmed_.empty()) is_slow = confirmed(std::exchange(unconfirmed_, {}), is_slow);
    ++rounds_;
    has_seen_fast_ |= std::find(is_slow.begin(), is_slow.end(), false) != is_slow.end();
    const bool is_calm = std::find(is_slow.begin(), is_slow.end(), true) == is_slow.end();
    calm_rounds_ = is_calm ? calm_rounds_ + 1 : 0;
    evidence_.add(round_, is_slow, loads_cuts_ ? &grouping_ : nullptr);
    if (loads_cuts_) slow_shares_ = {slow_share_across(is_slow), slow_shares_[0]};
    Grouping best = evidence_.best_grouping(is_calm ? grouping_ : guess_);
    steady_loads_ = best == grouping_ ? steady_loads_ + (loads_cuts_ ? 1 : 0) : 0;
    steady_rounds_ = best == grouping_ ? steady_rounds_ + 1 : 0;
    grouping_ = std::move(best);
  }

  bool is_done() const {
    if (!unconfirmed_.empty()) return false;
    const int groups = std::ranges::max(grouping_) + 1;
    if (groups == 1) return steady_rounds_ >= std::min(size_, kMostOpenRounds);
    // If no flow is ever fast, the hosts are the limit, as when they share CPUs.
    if (rounds_ >= kMostOpenRounds && !has_seen_fast_) return true;
    if (calm_rounds_ >= kMostCalmRounds) return true;
    const auto doublings = static_cast<int>(std::bit_width(unsigned(size_)));
    if (rounds_ >= 8 + 6 * doublings + 2 * std::min(groups, size_ / 2)) return true;
    return steady_loads_ >= kSteadyLoads && has_filled_cuts() &&
           evidence_.doubtful_borders(grouping_).empty() &&
           std::ranges::min(evidence_.margins(grouping_)) >= kSureMargin;
  }

  std::vector<HostList> parts() const {
    if (!has_filled_cuts() || !evidence_.bears_out(grouping_)) return {hosts_};
    // Groups that may be one stay together, since each part is searched again.
    Grouping joined = grouping_;
    const std::vector<HostList> members = members_of(grouping_);
    for (const Pair border : evidence_.doubtful_borders(grouping_)) {
      const int one = joined[members[border.from].front()];
      const int other = joined[members[border.to].front()];
      std::ranges::replace(joined, one, other);
    }
    std::vector<HostList> parts = members_of(joined);
    std::erase_if(parts, [](const HostList& part) { return part.empty(); });
    for (HostList& part : parts) {
      for (int& host : part) host = hosts_[host];
    }
    return parts;
  }

 private:
  bool is_divided() const { return std::ranges::max(grouping_) > 0; }

  // Those rounds were planned before their results were known, so chance can hardly pass this.
  bool has_filled_cuts() const { return slow_shares_[0] + slow_shares_[1] >= 2 * kLeastSlowShare; }

  double slow_share_across(const std::vector<bool>& is_slow) const {
    int flows = 0;
    int slow_flows = 0;
    for (std::size_t flow = 0; flow < round_.size(); ++flow) {
      if (grouping_[round_[flow].from] == grouping_[round_[flow].to]) continue;
      ++flows;
      slow_flows += is_slow[flow] ? 1 : 0;
    }
    return double(slow_flows) / std::max(flows, 1);
  }

  HostList shuffled_hosts() {
    HostList order(size_);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  Round next_round() {
    guess_ = grouping_;
    loads_cuts_ = false;
    const bool has_no_lead =
        !is_divided() || (rounds_with_cuts_ > 0 && slow_shares_[0] < kLeastSlowShare);
    if (has_no_lead && !likely_orders_.empty()) {
      const HostList order = std::move(likely_orders_.back());
      likely_orders_.pop_back();
      for (int place = 0; place < size_; ++place) guess_[order[place]] = place < size_ / 2 ? 0 : 1;
      return shifted(order, size_ / 2);
    }
    const int turn = is_divided() ? rounds_with_cuts_++ % 3 : 2;
    loads_cuts_ = turn == 0;
    return turn == 2 ? open_round() : crossing_round(/*tests_members=*/turn == 1);
  }

  // The distances up to half of one order join every pair, so one of them loads a given cut with
  // at least its average.
  Round open_round() {
    if (distance_ == 0) {
      order_ = shuffled_hosts();
      distance_ = size_ / 2;
    }
    return shifted(order_, distance_--);
  }

  Round shifted(const HostList& order, int distance) const {
    Round round;
    for (int place = 0; place < size_; ++place)
      round.push_back({order[place], order[(place + distance) % size_]});
    return round;
  }

  // Flows that may well stay within a rack: one across each doubtful border, and others among
  // those members of each group whose place is least sure.
  Round testing_flows() {
    const std::vector<int> margins = evidence_.margins(grouping_);
    std::vector<HostList> unused = members_of(grouping_);
    for (HostList& members : unused) {
      std::shuffle(members.begin(), members.end(), random_);
      std::ranges::stable_sort(members, std::greater(), [&](int host) { return margins[host]; });
    }
    const auto take = [&unused](int group) {
      const int host = unused[group].back();
      unused[group].pop_back();
      return host;
    };
    Round round;
    for (const Pair border : evidence_.doubtful_borders(grouping_)) {
      if (!unused[border.from].empty() && !unused[border.to].empty())
        round.push_back({take(border.from), take(border.to)});
    }
    for (int group = 0; group < std::ssize(unused); ++group) {
      const std::size_t size = unused[group].size();
      for (std::size_t flows = std::min(size / 2, (size + 3) / 4); flows > 0; --flows)
        round.push_back({take(group), take(group)});
    }
    return round;
  }

  // Each host sends to another group if it can, and to one that it knows least about.
  Round crossing_round(bool tests_members) {
    Round round = tests_members ? testing_flows() : Round{};
    HostList senders = shuffled_hosts();
    HostList receivers = shuffled_hosts();
    for (const Pair flow : round) {
      std::erase(senders, flow.from);
      std::erase(receivers, flow.to);
    }
    // Large groups choose first, since they have the fewest receivers to choose from.
    const std::vector<HostList> members = members_of(grouping_);
    std::ranges::stable_sort(senders, std::greater(),
                             [&](int host) { return members[grouping_[host]].size(); });
    const std::vector<std::vector<int>> flows = evidence_.flows_by_group(grouping_);
    for (const int from : senders) {
      const auto to = std::ranges::min_element(receivers, {}, [&](int host) {
        return std::tuple(host == from, grouping_[host] == grouping_[from],
                          flows[from][grouping_[host]] + flows[host][grouping_[from]] +
                              evidence_.flows_between(from, host));
      });
      if (*to == from) continue;
      round.push_back({from, *to});
      receivers.erase(to);
    }
    return round;
  }

  HostList hosts_;
  int size_;
  Evidence evidence_;
  Grouping grouping_;
  Grouping guess_;  // the cuts that this round is meant to load
  std::mt19937 random_;
  std::vector<HostList> likely_orders_;  // not tried yet; the last goes first
  HostList order_;
  int distance_ = 0;
  Round round_;
  std::vector<bool> unconfirmed_;        // the slow flows of a round that is to run again
  bool loads_cuts_ = false;              // all of its flows cross a suspected cut, if they can
  std::array<double, 2> slow_shares_{};  // of those flows, in the last two such rounds
  int rounds_ = 0;
  int rounds_with_cuts_ = 0;
  int steady_rounds_ = 0;  // since the grouping changed
  int steady_loads_ = 0;   // of those, the ones that loaded its cuts
  int calm_rounds_ = 0;    // since a flow was slow
  bool has_seen_fast_ = false;
};

}  // namespace

// Parts share no link, so they are searched side by side.
std::vector<HostList> find_groups(int hosts, const std::vector<HostList>& orders,
                                  const TryRound& try_round) {
  std::vector<HostList> groups;
  std::list<Division> searches;
  const auto search = [&](HostList part) {
    if (std::ssize(part) < kLeastHostsToDivide) return groups.push_back(std::move(part));
    searches.emplace_front(std::move(part), orders);
  };
  HostList all(hosts);
  std::iota(all.begin(), all.end(), 0);
  search(std::move(all));
  while (!searches.empty()) {
    Round flows;
    for (Division& division : searches) {
      std::ranges::copy(division.plan_round(), std::back_inserter(flows));
    }
    const std::vector<bool> is_slow = try_round(flows);
    auto next = is_slow.begin();
    for (auto division = searches.begin(); division != searches.end();) {
      const auto first = std::exchange(next, next + std::ptrdiff_t(division->planned_flows()));
      division->record({first, next});
      if (!division->is_done()) {
        ++division;
        continue;
      }
      std::vector<HostList> parts = division->parts();
      division = searches.erase(division);
      if (parts.size() == 1) {
        groups.push_back(std::move(parts.front()));
      } else {
        for (HostList& part : parts) search(std::move(part));
      }
    }
  }
  std::ranges::sort(groups);
  return groups;
}

}  // namespace ringrun::detail::doctor
