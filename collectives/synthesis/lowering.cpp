#include "collectives/synthesis/lowering.hpp"

#include <unordered_map>

namespace ringrun::detail::synthesis {
namespace {

class Lowerer {
 public:
  explicit Lowerer(const Lowering& job)
      : job_(job),
        collective_(job.collective),
        ranks_(int(job.images[0].size())),
        chunks_((job.spreading != nullptr ? job.spreading : job.reduction)->chunks),
        gathers_all_(collective_ == Collective::all_reduce && job.reduction == nullptr),
        lanes_(ranks_) {
    schedule_.collective = collective_;
    schedule_.in_place = collective_ != Collective::all_to_all;
    schedule_.out_of_place = collective_ != Collective::broadcast;
    const bool shared_out = collective_ == Collective::all_reduce && !gathers_all_;
    const int per_block = shared_out ? ranks_ * chunks_ : chunks_;
    schedule_.ranks.resize(ranks_, {.chunks_per_block = per_block});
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

  StepRef append(int rank, const Operand& link, bool sends, Step step, StepRef after) {
    std::vector<Lane>& lanes = schedule_.ranks[rank].lanes;
    const int stream = (link.index * ranks_ + link.peer) * 2 + sends;
    const auto [entry, added] = lanes_[rank].try_emplace(stream, int(lanes.size()));
    if (added) lanes.emplace_back();
    const int lane = entry->second;
    (sends ? step.sinks : step.sources).push_back(link);
    if (after.lane >= 0 && after.lane != lane) step.after.push_back(after);
    lanes[lane].push_back(std::move(step));
    return {lane, int(lanes[lane].size()) - 1};
  }

  StepRef send(int from, int to, int channel, const Holding& data) {
    return append(from, {Place::link, channel, to}, true, {{data.place}}, data.step);
  }

  StepRef receive(int from, int to, int channel, Step step, StepRef after) {
    return append(to, {Place::link, channel, from}, false, std::move(step), after);
  }

  int channel_of(const Timetable& table, const Send& each) const {
    return each.depth * std::min(job_.channels, table.depth) / table.depth;
  }

  Operand new_scratch(int rank) { return {Place::scratch, schedule_.ranks[rank].scratch_chunks++}; }

  // A rank adds what its children send one by one, so that the order of the sum is fixed.
  void reduce(const Timetable& table) {
    const int total = ranks_ * chunks_;
    sums_.resize(std::size_t(ranks_) * total);
    for (std::size_t index = 0; index < sums_.size(); ++index) {
      sums_[index].place = {Place::input, int(index % total)};
    }
    for (auto each = table.sends.rbegin(); each != table.sends.rend(); ++each) {
      const int channel = channel_of(table, *each);
      first_spreading_channel_ = std::max(first_spreading_channel_, channel + 1);
      for (const Permutation& image : job_.images) {
        const int owner = image[table.roots[each->tree]];
        const int chunk = owner * chunks_ + each->tree % chunks_;
        const int child = image[each->to];
        const int parent = image[each->from];
        sum(child, chunk).step = send(child, parent, channel, sum(child, chunk));

        Holding& partial = sum(parent, chunk);
        Operand target = partial.place;
        if (collective_ == Collective::all_reduce) {
          target = {Place::output, chunk};
        } else if (target.place == Place::input) {
          target = parent == owner ? Operand{Place::output, chunk % chunks_} : new_scratch(parent);
        }
        partial = {target,
                   receive(child, parent, channel, {{partial.place}, {target}}, partial.step)};
      }
    }
  }

  Holding& sum(int rank, int chunk) { return sums_[std::size_t(rank) * ranks_ * chunks_ + chunk]; }

  // Scratch chunk r is for the input of rank r. A rank sends its own from there too, so that in
  // place the result need not wait for those sends.
  void set_inputs_aside() {
    gathered_.resize(std::size_t(ranks_) * ranks_);
    for (int rank = 0; rank < ranks_; ++rank) {
      schedule_.ranks[rank].scratch_chunks = ranks_;
      schedule_.ranks[rank].lanes.push_back({{{{Place::input}}, {{Place::scratch, rank}}}});
    }
  }

  void reduce_gathered() {
    const Operand result{Place::output};
    for (int rank = 0; rank < ranks_; ++rank) {
      for (int source = 0; source < ranks_; ++source) {
        Step step{{result, {Place::scratch, source}}, {result}};
        if (source == 0) step.sources.erase(step.sources.begin());
        if (source != rank) step.after = {gathered_[rank * ranks_ + source]};
        schedule_.ranks[rank].lanes[0].push_back(std::move(step));
      }
    }
  }

  Holding origin(int root, int target, int index) {
    if (gathers_all_) return {{Place::scratch, root}, {0, 0}};
    if (collective_ == Collective::all_reduce) return sum(root, root * chunks_ + index);
    return {
        {Place::input, collective_ == Collective::all_to_all ? target * chunks_ + index : index}};
  }

  void spread(const Timetable& table) {
    std::vector<Holding> received;  // for each send and image
    received.reserve(table.sends.size() * job_.images.size());
    for (const Send& each : table.sends) {
      const int channel = first_spreading_channel_ + channel_of(table, each);
      const int index = each.tree % chunks_;
      for (std::size_t copy = 0; copy < job_.images.size(); ++copy) {
        const Permutation& image = job_.images[copy];
        const int root = image[table.roots[each.tree]];
        const int from = image[each.from];
        const int to = image[each.to];
        send(from, to, channel,
             each.feeder < 0 ? origin(root, image[each.target], index)
                             : received[each.feeder * job_.images.size() + copy]);

        const int chunk = collective_ == Collective::broadcast ? index : root * chunks_ + index;
        Operand place{gathers_all_ ? Place::scratch : Place::output, chunk};
        if (each.target != each.to) place = new_scratch(to);
        // In an all-reduce the result replaces the partial sum, which must have left.
        const StepRef after = sums_.empty() ? Holding{}.step : sum(to, chunk).step;
        received.push_back({place, receive(from, to, channel, {{}, {place}}, after)});
        if (gathers_all_) gathered_[to * ranks_ + root] = received.back().step;
      }
    }
  }

  void copy_own_blocks() {
    for (int rank = 0; rank < ranks_; ++rank) {
      const int source = collective_ == Collective::all_to_all ? rank * chunks_ : 0;
      schedule_.ranks[rank].lanes.push_back(
          {{{{Place::input, source}}, {{Place::output, rank * chunks_}}, chunks_}});
    }
  }

  const Lowering& job_;
  Collective collective_;
  int ranks_;
  int chunks_;
  bool gathers_all_;
  Schedule schedule_;
  std::vector<std::unordered_map<int, int>> lanes_;  // of each rank, by stream
  std::vector<Holding> sums_;                        // of each rank and chunk
  std::vector<StepRef> gathered_;                    // for each rank, the receive of each input
  int first_spreading_channel_ = 0;
};

}  // namespace

Schedule lower(const Lowering& lowering) { return Lowerer(lowering).run(); }

}  // namespace ringrun::detail::synthesis
