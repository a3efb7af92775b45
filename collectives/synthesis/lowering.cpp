#include "collectives/synthesis/lowering.hpp"

#include <algorithm>

namespace ringrun::detail::synthesis {
namespace {

constexpr int kStagesPerPhase = 8;

// `chunks_for_rank` says how many chunks of a place belong to each rank, or 0 if none do.
void add_images(Schedule& schedule, const Replication& replication, const auto& chunks_for_rank) {
  for (int leader = 0; leader < int(schedule.ranks.size()); ++leader) {
    if (replication.leader(leader) != leader) continue;
    for (const Permutation& image : replication.elements) {
      RankSchedule& rank = schedule.ranks[image[leader]];
      if (!rank.lanes.empty() || image[leader] == leader) continue;
      rank = schedule.ranks[leader];
      const auto move = [&](Operand& operand) {
        if (operand.place == Place::link) {
          operand.peer = image[operand.peer];
        } else if (const int chunks = chunks_for_rank(operand.place); chunks > 0) {
          operand.index = image[operand.index / chunks] * chunks + operand.index % chunks;
        }
      };
      for (Lane& lane : rank.lanes) {
        for (Step& step : lane) {
          std::ranges::for_each(step.sources, move);
          std::ranges::for_each(step.sinks, move);
        }
      }
    }
  }
}

// Of all images of a tree, just one puts a given rank of the tree on a leader. So each end of a
// send becomes one step, on the leader of its rank and in terms of that image.
class Lowerer {
 public:
  Lowerer(const Lowering& job, const ChannelPlan& plan)
      : job_(job),
        plan_(plan),
        replication_(job.replication),
        collective_(job.collective),
        ranks_(int(plan.lanes.size())),
        chunks_((job.spreading != nullptr ? job.spreading : job.reduction)->chunks),
        gathers_all_(collective_ == Collective::all_reduce && job.reduction == nullptr) {
    schedule_.collective = collective_;
    schedule_.in_place = collective_ != Collective::all_to_all;
    schedule_.out_of_place = collective_ != Collective::broadcast;
    const bool shared_out = collective_ == Collective::all_reduce && !gathers_all_;
    const int per_block = shared_out ? ranks_ * chunks_ : chunks_;
    for (const int lanes : plan.lanes) {
      schedule_.ranks.push_back({.chunks_per_block = per_block, .lanes = std::vector<Lane>(lanes)});
    }
  }

  Schedule run() {
    if (job_.reduction != nullptr) reduce(*job_.reduction);
    if (gathers_all_) set_inputs_aside();
    if (job_.spreading != nullptr) spread(*job_.spreading);
    if (gathers_all_) reduce_gathered();
    if (collective_ == Collective::broadcast) schedule_.root = job_.spreading->roots[0];
    if (collective_ == Collective::all_gather || collective_ == Collective::all_to_all) {
      copy_own_blocks();
    }
    return std::move(schedule_);
  }

 private:
  // Where a rank keeps a chunk, and the last step that wrote or sent it.
  struct Holding {
    Operand place;
    StepRef step{-1, -1};
  };

  RankSchedule& leader_of(int rank) { return schedule_.ranks[replication_.leader(rank)]; }
  // What `other` is to the leader of `rank`.
  int seen_from(int rank, int other) const { return replication_.to_leader(rank)[other]; }

  const Channel& next_channel() { return plan_.channels[plan_.channel_of[transfers_++]]; }

  StepRef append(int rank, int lane, Step step, StepRef after) {
    if (after.lane >= 0 && after.lane != lane) step.after.push_back(after);
    Lane& steps = leader_of(rank).lanes[lane];
    steps.push_back(std::move(step));
    return {lane, int(steps.size()) - 1};
  }

  StepRef send(int from, int to, const Channel& channel, const Holding& data) {
    return append(from, channel.sending_lane,
                  {{data.place}, {{Place::link, channel.number, seen_from(from, to)}}}, data.step);
  }

  StepRef receive(int from, int to, const Channel& channel, Step step, StepRef after) {
    step.sources.push_back({Place::link, channel.number, seen_from(to, from)});
    return append(to, channel.receiving_lane, std::move(step), after);
  }

  Operand new_scratch(int rank) { return {Place::scratch, leader_of(rank).scratch_chunks++}; }

  int chunk_at(int rank, const Timetable& table, int tree) const {
    const int block = collective_ == Collective::broadcast ? 0 : seen_from(rank, table.roots[tree]);
    return block * chunks_ + tree % chunks_;
  }

  Holding& sum(int rank, int tree) { return sums_[std::size_t(tree) * ranks_ + rank]; }

  // A rank adds what its children send one by one, so that the order of the sum is fixed.
  void reduce(const Timetable& table) {
    for (int tree = 0; tree < int(table.roots.size()); ++tree) {
      for (int rank = 0; rank < ranks_; ++rank) {
        sums_.push_back({{Place::input, chunk_at(rank, table, tree)}});
      }
    }
    for (auto each = table.sends.rbegin(); each != table.sends.rend(); ++each) {
      const Channel& channel = next_channel();
      const int tree = each->tree;
      const int child = each->to;
      const int parent = each->from;
      sum(child, tree).step = send(child, parent, channel, sum(child, tree));

      Holding& partial = sum(parent, tree);
      Operand target = partial.place;
      if (collective_ == Collective::all_reduce) {
        target.place = Place::output;
      } else if (target.place == Place::input) {
        target = parent == table.roots[tree] ? Operand{Place::output, tree % chunks_}
                                             : new_scratch(parent);
      }
      partial = {target,
                 receive(child, parent, channel, {{partial.place}, {target}}, partial.step)};
    }
  }

  // Scratch chunk r is for the input of rank r. A rank sends its own from there too, so that in
  // place the result need not wait for those sends.
  void set_inputs_aside() {
    for (const int rank : job_.spreading->roots) {
      schedule_.ranks[rank].scratch_chunks = ranks_;
      schedule_.ranks[rank].lanes.push_back({{{{Place::input}}, {{Place::scratch, rank}}}});
    }
  }

  // Every rank adds in rank order, which no symmetry keeps. So this schedule is not folded.
  void reduce_gathered() {
    add_images(schedule_, replication_, [](Place place) { return int{place == Place::scratch}; });
    const Operand result{Place::output};
    for (RankSchedule& rank : schedule_.ranks) {
      std::vector<Step> additions(ranks_);
      for (int lane = 0; lane + 1 < int(rank.lanes.size()); ++lane) {
        for (int step = 0; step < int(rank.lanes[lane].size()); ++step) {
          const Operand& sink = rank.lanes[lane][step].sinks[0];
          if (sink.place == Place::scratch) additions[sink.index].after = {{lane, step}};
        }
      }
      for (int source = 0; source < ranks_; ++source) {
        Step& step = additions[source];
        if (source > 0) step.sources = {result};
        step.sources.push_back({Place::scratch, source});
        step.sinks = {result};
        rank.lanes.back().push_back(std::move(step));
      }
    }
  }

  // Roots are leaders.
  Holding origin(const Send& first) {
    if (gathers_all_) return {{Place::scratch, first.from}, {plan_.lanes[first.from], 0}};
    if (collective_ == Collective::all_reduce) return sum(first.from, first.tree);
    const int block = collective_ == Collective::all_to_all ? first.target : 0;
    return {{Place::input, block * chunks_ + first.tree % chunks_}};
  }

  void spread(const Timetable& table) {
    std::vector<Holding> received;  // for each send
    received.reserve(table.sends.size());
    for (const Send& each : table.sends) {
      const Channel& channel = next_channel();
      send(each.from, each.to, channel, each.feeder < 0 ? origin(each) : received[each.feeder]);

      Operand place{gathers_all_ ? Place::scratch : Place::output,
                    chunk_at(each.to, table, each.tree)};
      if (each.target != each.to) place = new_scratch(each.to);
      // In an all-reduce the result replaces the partial sum, which must have left.
      const StepRef after = sums_.empty() ? Holding{}.step : sum(each.to, each.tree).step;
      received.push_back({place, receive(each.from, each.to, channel, {{}, {place}}, after)});
    }
  }

  void copy_own_blocks() {
    for (int rank = 0; rank < ranks_; ++rank) {
      if (replication_.leader(rank) != rank) continue;
      const int source = collective_ == Collective::all_to_all ? rank * chunks_ : 0;
      schedule_.ranks[rank].lanes.push_back(
          {{{{Place::input, source}}, {{Place::output, rank * chunks_}}, chunks_}});
    }
  }

  const Lowering& job_;
  const ChannelPlan& plan_;
  const Replication& replication_;
  Collective collective_;
  int ranks_;
  int chunks_;
  bool gathers_all_;
  Schedule schedule_;
  std::size_t transfers_ = 0;  // that have their steps
  std::vector<Holding> sums_;  // of each tree and rank
};

}  // namespace

std::vector<Transfer> list_transfers(const Lowering& lowering) {
  const auto stage_of = [](const Timetable& table, const Send& each) {
    return each.depth * std::min(kStagesPerPhase, table.depth) / table.depth;
  };
  std::vector<Transfer> transfers;
  // The reduction ends at time 0 and before stage 0.
  if (const Timetable* table = lowering.reduction) {
    for (auto each = table->sends.rbegin(); each != table->sends.rend(); ++each) {
      transfers.push_back({each->to, each->from, -1 - stage_of(*table, *each), -each->arrived_us});
    }
  }
  if (const Timetable* table = lowering.spreading) {
    for (const Send& each : table->sends) {
      transfers.push_back({each.from, each.to, stage_of(*table, each),
                           each.feeder < 0 ? 0 : table->sends[each.feeder].arrived_us});
    }
  }
  return transfers;
}

Schedule lower(const Lowering& lowering, const ChannelPlan& plan) {
  return Lowerer(lowering, plan).run();
}

void unfold(Schedule& schedule, const Replication& replication) {
  const Collective collective = schedule.collective;
  const int ranks = int(schedule.ranks.size());
  const int per_block = schedule.ranks[0].chunks_per_block;
  add_images(schedule, replication, [=](Place place) {
    if (place == Place::scratch) return 0;
    if (collective == Collective::all_reduce) return per_block / ranks;
    const int blocks =
        place == Place::input ? input_blocks(collective, ranks) : output_blocks(collective, ranks);
    return blocks > 1 ? per_block : 0;
  });
}

}  // namespace ringrun::detail::synthesis
