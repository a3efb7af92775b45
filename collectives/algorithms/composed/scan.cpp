// Short scans over nested runs of ranks. The first rank of a group passes on its own result, and
// the last passes on the group's total. So no rank waits for a higher one, and none posts twice,
// which would keep it from running ahead.
//
// The total of a group's first part leaves out the first rank, whose result covers that. The first
// rank of any other part sends its input to the last on a link.
#include <map>

#include "collectives/algorithms/composed/composer.hpp"

namespace ringrun::detail::algorithms {
namespace {

class TreeScan {
 public:
  explicit TreeScan(const Participant& self) : self_(self), composer_(self) {
    const Levels levels(self, Levels::Order::by_rank);
    for (Range group = levels.everyone(); group.size() > 1;) {
      Meeting meeting{levels.split(group)};
      while (!meeting.parts[meeting.own].contains(self.rank)) ++meeting.own;
      group = meeting.parts[meeting.own];
      meetings_.insert(meetings_.begin(), std::move(meeting));
    }
  }

  RankSchedule compose() {
    std::vector<int> readers;  // of this rank's result
    auto meeting = meetings_.begin();
    for (; meeting != meetings_.end() && meeting->own == 0; ++meeting)
      add_later_firsts(*meeting, readers);

    std::vector<Bundle> prefix;
    if (meeting != meetings_.end()) {
      const Range part = meeting->parts[meeting->own];
      if (part.end < self_.ranks() && part.size() == 1) pass_on_total();
      if (part.end < self_.ranks() && part.size() > 1)
        composer_.send(own_, part.end - 1, kFirstInputChannel);
      prefix = earlier_totals(*meeting);
      prefix.insert(prefix.begin(), composer_.accept(shelf_, meeting->parts.front().first, own_));
    }
    std::vector<Bundle> result = prefix;
    result.push_back(own_);
    if (!readers.empty()) {
      result = {composer_.reduced(result)};
      composer_.pass(shelf_, result.front(), readers);
    }
    const std::vector<Bundle>& wanted = self_.collective == Collective::scan ? result : prefix;
    if (!wanted.empty()) composer_.reduce(wanted, {{output()}});
    return composer_.finish();
  }

 private:
  static constexpr int kFirstInputChannel = 1;  // the shelf has channel 0

  // The parts of a group that holds this rank.
  struct Meeting {
    std::vector<Range> parts;
    std::size_t own = 0;
  };

  // Of the parts before this rank's.
  std::vector<Bundle> earlier_totals(const Meeting& meeting) {
    std::vector<Bundle> totals;
    for (std::size_t part = meeting.parts.front().size() == 1 ? 1 : 0; part < meeting.own; ++part) {
      const auto [known, is_new] = accepted_totals_.try_emplace(meeting.parts[part].end - 1);
      if (is_new) known->second = composer_.accept(shelf_, known->first, own_);
      totals.push_back(known->second);
    }
    return totals;
  }

  static void add_later_firsts(const Meeting& meeting, std::vector<int>& ranks) {
    for (std::size_t part = meeting.own + 1; part < meeting.parts.size(); ++part)
      ranks.push_back(meeting.parts[part].first);
  }

  // Of the largest group that ends with this rank, which is not the last of all.
  void pass_on_total() {
    std::vector<Bundle> shares{own_};
    auto meeting = meetings_.begin();
    for (;; ++meeting) {
      const Range part = meeting->parts[meeting->own];
      if (meeting->own > 0 && part.size() > 1)
        shares.insert(shares.begin(), composer_.received(part.first, kFirstInputChannel, own_));
      if (meeting->own + 1 < meeting->parts.size()) break;
      const std::vector<Bundle> earlier = earlier_totals(*meeting);
      shares.insert(shares.begin(), earlier.begin(), earlier.end());
    }
    std::vector<int> readers;
    add_later_firsts(*meeting, readers);
    const int last = meeting->parts.back().end - 1;
    if (last != readers.back() && last + 1 < self_.ranks()) readers.push_back(last);
    composer_.pass(shelf_, composer_.reduced(shares), readers);
  }

  const Participant& self_;
  Composer composer_;
  Shelf shelf_ = composer_.add_shelf(1);
  Bundle own_{{input()}};
  std::vector<Meeting> meetings_;          // the innermost first
  std::map<int, Bundle> accepted_totals_;  // by the rank that passed each
};

}  // namespace

RankSchedule hierarchical_tree_scan(const Participant& self) { return TreeScan(self).compose(); }

}  // namespace ringrun::detail::algorithms
