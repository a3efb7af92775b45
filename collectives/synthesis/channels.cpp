#include "collectives/synthesis/channels.hpp"

#include <algorithm>
#include <tuple>

#include "collectives/msccl/xml.hpp"

namespace ringrun::detail::synthesis {
namespace {

class ChannelPlanner {
 public:
  ChannelPlanner(std::span<const Transfer> transfers, const Replication& replication)
      : replication_(replication),
        sending_(replication.leading_element.size()),
        receiving_(sending_.size()) {
    for (int index = 0; index < int(transfers.size()); ++index) {
      const Transfer& transfer = transfers[index];
      const Permutation& image = replication.to_leader(transfer.from);
      entries_.push_back(
          {image[transfer.from], image[transfer.to], transfer.stage, index, transfer.ready_us});
    }
    std::ranges::sort(entries_, {}, [](const Entry& entry) {
      return std::tuple{entry.from, entry.to, entry.stage, entry.transfer};
    });
  }

  // Without the lanes.
  ChannelPlan run(int most_channels) {
    separate_stages(most_channels);
    ChannelPlan plan{.channel_of = std::vector<int>(entries_.size())};
    for (std::size_t first = 0, end = 0; first < entries_.size(); first = end) {
      for (end = first + 1; end < entries_.size() && !entries_[end].starts_channel;) ++end;
      std::ranges::sort(std::span(entries_).subspan(first, end - first), {}, &Entry::transfer);
      for (std::size_t at = first; at < end; ++at) {
        if ((at - first) % kPortableBlockSteps == 0) {
          const bool follows = at > 0 && joins_same_ranks(at - 1, at);
          plan.channels.push_back(
              open(entries_[at], follows ? plan.channels.back().number + 1 : 0));
        }
        plan.channel_of[entries_[at].transfer] = int(plan.channels.size()) - 1;
      }
    }
    return plan;
  }

 private:
  // The image of a transfer that a leader sends.
  struct Entry {
    int from;
    int to;
    int stage;
    int transfer;
    double ready_us;
    bool starts_channel = false;
  };
  // A leader's lanes of one direction.
  struct Side {
    int reserved = 0;
    std::vector<int> lanes_on_channel;

    int& on_channel(int number) {
      if (number >= std::ssize(lanes_on_channel)) lanes_on_channel.resize(number + 1);
      return lanes_on_channel[number];
    }
  };

  bool joins_same_ranks(std::size_t a, std::size_t b) const {
    return entries_[a].from == entries_[b].from && entries_[a].to == entries_[b].to;
  }

  Side& sender_of(const Entry& entry) { return sending_[entry.from]; }
  Side& receiver_of(const Entry& entry) { return receiving_[replication_.leader(entry.to)]; }

  void reserve(const Entry& entry) {
    ++sender_of(entry).reserved;
    ++receiver_of(entry).reserved;
  }

  void separate_stages(int most_channels) {
    std::vector<std::pair<double, std::size_t>> borders;  // the negated gap, and the later entry
    std::size_t pair_start = 0;
    std::size_t stage_start = 0;
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      if (at == 0 || !joins_same_ranks(at - 1, at)) {
        entries_[at].starts_channel = true;
        pair_start = stage_start = at;
      } else if (entries_[at].stage != entries_[at - 1].stage) {
        borders.emplace_back(entries_[stage_start].ready_us - entries_[at].ready_us, at);
        stage_start = at;
      }
      if ((at - pair_start) % kPortableBlockSteps == 0) reserve(entries_[at]);
    }
    std::ranges::sort(borders);
    for (const auto& border : borders) {
      Entry& entry = entries_[border.second];
      if (std::max(sender_of(entry).reserved, receiver_of(entry).reserved) >= most_channels)
        continue;
      entry.starts_channel = true;
      reserve(entry);
    }
  }

  // The first channel from `number` on that has room at both ends.
  Channel open(const Entry& entry, int number) {
    Side& sender = sender_of(entry);
    Side& receiver = receiver_of(entry);
    while (std::max(sender.on_channel(number), receiver.on_channel(number)) ==
           kPortableChannelBlocks) {
      ++number;
    }
    ++sender.on_channel(number);
    ++receiver.on_channel(number);
    return {number};
  }

  const Replication& replication_;
  std::vector<Entry> entries_;
  std::vector<Side> sending_;
  std::vector<Side> receiving_;
};

}  // namespace

ChannelPlan plan_channels(std::span<const Transfer> transfers, const Replication& replication,
                          int most_channels) {
  ChannelPlan plan = ChannelPlanner(transfers, replication).run(most_channels);
  plan.lanes.resize(replication.leading_element.size());
  // Of two lanes that are ready the executor runs the first, so they follow the transfers' order.
  const auto number_lanes = [&](int Transfer::*rank, int Channel::*lane) {
    for (std::size_t index = 0; index < transfers.size(); ++index) {
      int& number = plan.channels[plan.channel_of[index]].*lane;
      if (number < 0) number = plan.lanes[replication.leader(transfers[index].*rank)]++;
    }
  };
  number_lanes(&Transfer::to, &Channel::receiving_lane);
  number_lanes(&Transfer::from, &Channel::sending_lane);
  return plan;
}

}  // namespace ringrun::detail::synthesis
