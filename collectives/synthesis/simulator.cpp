#include "collectives/synthesis/simulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <queue>
#include <utility>

#include "base/error.hpp"
#include "collectives/msccl/load.hpp"
#include "collectives/synthesis/folded_steps.hpp"
#include "collectives/synthesis/traffic.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr int kLeastTiles = 4 * kTilesInFlight;

class Simulation {
 public:
  Simulation(const Network& network, const Replication& replication, const FoldedSteps& graph,
             Tiling tiling, double sample_us)
      : network_(network),
        orbits_(replication.orbits),
        graph_(graph),
        tiles_(int(tiling.tiles)),
        tile_bytes_(tiling.tile_bytes),
        sample_us_(sample_us),
        steps_(graph.steps.size()),
        ranks_(network.ranks()),
        us_per_byte_(orbit_us_per_byte(network, replication)),
        free_at_us_(us_per_byte_.size()),
        port_free_at_us_(2 * us_per_byte_.size()),
        turns_(network.ranks() * network.ranks()),
        tile_ends_us_(tiles_) {
    if (sample_us > 0) link_use_.resize(us_per_byte_.size());
    for (const FoldedSteps::LaneSpan& lane : graph.lanes) {
      if (lane.first != lane.end) {
        ++ranks_[lane.rank].lanes;
        ready_.push_back(int(lanes_.size()));
      }
      lanes_.push_back({.step = lane.first});
    }
  }

  // When each tile was finished on all ranks.
  std::vector<double> run() {
    while (true) {
      for (; !ready_.empty(); ready_.pop_front()) advance(ready_.front());
      if (events_.empty()) break;
      const Event event = events_.top();
      events_.pop();
      now_us_ = event.time_us;
      if (event.subject < 0) {
        finish_step(~event.subject);
        advance(~event.subject);
      } else {
        move_message(event.subject);
      }
    }
    for (const RankState& rank : ranks_) {
      if (rank.lanes > 0 && rank.tiles_done < tiles_) {
        throw Error(Fault::internal, "a simulated schedule deadlocked");
      }
    }
    return tile_ends_us_;
  }

  std::vector<std::vector<float>> link_use() const {
    std::vector<std::vector<float>> use;
    if (sample_us_ == 0) return use;
    for (const int orbit : orbits_.of_link) use.push_back(link_use_[orbit]);
    return use;
  }

 private:
  static constexpr int kNone = FoldedSteps::kNone;

  struct StepState {
    int tiles_done = 0;
    int tiles_arrived = 0;
    int first_sleeper = kNone;
  };
  struct LaneState {
    int step;
    int tile = 0;
    int next_sleeper = kNone;
    bool awaits_message = false;
  };
  struct RankState {
    int lanes = 0;
    int tiles_done = 0;
    std::array<int, kTilesInFlight> lanes_done{};  // with each tile in flight
    std::vector<int> held_back;
  };
  struct Message {
    std::span<const int> links_ahead;
    int sending_lane;    // until it is on its first link
    int receiving_port;  // until that has handled it
    int receiver;
    double handling_us;
    double bytes;
    double tail_us;  // when its last byte reaches the next of those links
  };
  struct Event {
    double time_us;
    std::uint32_t sequence;
    int subject;  // a message, or the complement of a lane whose send ends

    bool operator<(const Event& other) const {
      return time_us != other.time_us ? time_us > other.time_us : sequence > other.sequence;
    }
  };

  void advance(int lane) {
    LaneState& state = lanes_[lane];
    const int rank = graph_.lanes[lane].rank;
    while (state.tile < tiles_) {
      if (state.tile >= ranks_[rank].tiles_done + kTilesInFlight) {
        return ranks_[rank].held_back.push_back(lane);
      }
      const FoldedSteps::Node& step = graph_.steps[state.step];
      for (const int other : graph_.awaited_by(step)) {
        if (steps_[other].tiles_done > state.tile) continue;
        state.next_sleeper = std::exchange(steps_[other].first_sleeper, lane);
        return;
      }
      state.awaits_message = step.receives && steps_[state.step].tiles_arrived <= state.tile;
      if (state.awaits_message) return;
      if (step.peer != kNone) return send(lane, rank, step);
      finish_step(lane);
    }
  }

  void finish_step(int lane) {
    LaneState& state = lanes_[lane];
    StepState& step = steps_[state.step];
    ++step.tiles_done;
    for (int sleeper = std::exchange(step.first_sleeper, kNone); sleeper != kNone;
         sleeper = lanes_[sleeper].next_sleeper) {
      ready_.push_back(sleeper);
    }
    const FoldedSteps::LaneSpan& span = graph_.lanes[lane];
    if (++state.step != span.end) return;
    state.step = span.first;
    RankState& rank = ranks_[span.rank];
    int& done = rank.lanes_done[state.tile++ % kTilesInFlight];
    if (++done < rank.lanes) return;
    done = 0;
    tile_ends_us_[rank.tiles_done++] = now_us_;
    std::ranges::sort(rank.held_back);
    ready_.insert(ready_.end(), rank.held_back.begin(), rank.held_back.end());
    rank.held_back.clear();
  }

  void send(int lane, int rank, const FoldedSteps::Node& step) {
    const Network::Route& route = network_.route(rank, step.peer);
    const std::span<const int> path = network_.path(
        route, route.paths > 1 ? turns_[rank * network_.ranks() + step.peer]++ % route.paths : 0);
    const Network::Handling handling = network_.handling(path);
    // The executor joins a step's chunks into one message only if they are not cut into tiles.
    const double handling_us = handling.time_us * (tiles_ > 1 ? step.chunks : 1);
    double& port_free_us = port_free_at_us_[orbits_.of_port(handling.ports[0])];
    const double start_us = std::max(now_us_, port_free_us);
    port_free_us = start_us + handling_us;

    if (spare_messages_.empty()) {
      spare_messages_.push_back(int(messages_.size()));
      messages_.emplace_back();
    }
    const int id = spare_messages_.back();
    spare_messages_.pop_back();
    messages_[id] = {.links_ahead = path,
                     .sending_lane = lane,
                     .receiving_port = orbits_.of_port(handling.ports[1]),
                     .receiver = step.receiver,
                     .handling_us = handling_us,
                     .bytes = step.chunks * tile_bytes_,
                     .tail_us = start_us};
    if (start_us > now_us_) return events_.push({start_us, sequence_++, id});
    cross_link(id);
  }

  void cross_link(int id) {
    Message& message = messages_[id];
    const double latency_us = network_.links()[message.links_ahead.front()].latency_us;
    const int orbit = orbits_.of_link[message.links_ahead.front()];
    const double start_us = std::max(now_us_, free_at_us_[orbit]);
    free_at_us_[orbit] = start_us + message.bytes * us_per_byte_[orbit];
    if (sample_us_ > 0) record(link_use_[orbit], start_us, free_at_us_[orbit]);
    const double left_us = std::max(free_at_us_[orbit], message.tail_us);
    message.tail_us = left_us + latency_us;
    message.links_ahead = message.links_ahead.subspan(1);
    events_.push(
        {message.links_ahead.empty() ? message.tail_us : start_us + latency_us, sequence_++, id});
    if (const int lane = std::exchange(message.sending_lane, kNone); lane != kNone) {
      events_.push({left_us, sequence_++, ~lane});
    }
  }

  void move_message(int id) {
    Message& message = messages_[id];
    if (!message.links_ahead.empty()) return cross_link(id);
    if (const int port = std::exchange(message.receiving_port, kNone); port != kNone) {
      double& port_free_us = port_free_at_us_[port];
      port_free_us = std::max(now_us_, port_free_us + message.handling_us);
      if (port_free_us > now_us_) return events_.push({port_free_us, sequence_++, id});
    }
    spare_messages_.push_back(id);
    ++steps_[message.receiver].tiles_arrived;
    const int lane = graph_.steps[message.receiver].lane;
    if (std::exchange(lanes_[lane].awaits_message, false)) advance(lane);
  }

  void record(std::vector<float>& use, double start_us, double end_us) const {
    const double start = start_us / sample_us_;
    const double end = end_us / sample_us_;
    use.resize(std::max(use.size(), std::size_t(end) + 1));
    for (auto at = std::size_t(start); at <= std::size_t(end); ++at) {
      use[at] += float(std::min(end, double(at + 1)) - std::max(start, double(at)));
    }
  }

  const Network& network_;
  const Orbits& orbits_;
  const FoldedSteps& graph_;
  int tiles_;
  double tile_bytes_;
  double sample_us_;
  std::vector<StepState> steps_;
  std::vector<LaneState> lanes_;
  std::vector<RankState> ranks_;
  std::vector<double> us_per_byte_;      // of each orbit of links
  std::vector<double> free_at_us_;       // likewise
  std::vector<double> port_free_at_us_;  // of each orbit of ports
  std::vector<int> turns_;               // of each pair of ranks, among its paths
  std::vector<Message> messages_;
  std::vector<int> spare_messages_;
  std::priority_queue<Event> events_;
  std::uint32_t sequence_ = 0;
  std::deque<int> ready_;
  double now_us_ = 0;
  std::vector<double> tile_ends_us_;
  std::vector<std::vector<float>> link_use_;
};

// Leaves out the first and last tiles, which have the links to themselves. Tiles may end in bursts
// of those in flight, so it spans whole bursts.
double steady_period_us(const std::vector<double>& tile_ends_us) {
  const int last = int(tile_ends_us.size()) - kTilesInFlight - 1;
  const int span = (last + 1 - kTilesInFlight) / kTilesInFlight * kTilesInFlight;
  return (tile_ends_us[last] - tile_ends_us[last - span]) / span;
}

}  // namespace

Tiling tile_chunk(double chunk_bytes, double most_tile_bytes) {
  const double tiles = std::max(1.0, std::ceil(chunk_bytes / most_tile_bytes));
  return {std::int64_t(tiles), chunk_bytes / tiles};
}

std::optional<Prediction> simulate(const Network& network, const Schedule& schedule,
                                   double block_bytes, const SimulationOptions& options) {
  const Replication none =
      options.replication != nullptr ? Replication{} : no_replication(network.topology());
  const Replication& replication = options.replication != nullptr ? *options.replication : none;
  const double chunk_bytes = block_bytes / schedule.ranks[0].chunks_per_block;
  Traffic traffic(network, replication);
  for (int rank = 0; rank < network.ranks(); ++rank) {
    if (replication.leader(rank) != rank) continue;
    if (!traffic.add(rank, schedule.ranks[rank])) return std::nullopt;
    if (traffic.busiest_us_per_byte() * chunk_bytes > options.give_up_us) return std::nullopt;
  }
  const auto [tiles, tile_bytes] = tile_chunk(chunk_bytes, double(imported_tile_bytes(schedule)));
  if (traffic.messages() == 0) return Prediction{.tiles = tiles, .simulated_tiles = tiles};
  const std::int64_t simulated = std::min(
      tiles, std::max<std::int64_t>(kLeastTiles, options.most_messages / traffic.messages()));

  const FoldedSteps graph(schedule, replication);
  Simulation simulation(network, replication, graph, {simulated, tile_bytes}, options.sample_us);
  const std::vector<double> ends_us = simulation.run();
  double time_us = ends_us.back();
  if (simulated < tiles) {
    time_us += double(tiles - simulated) *
               std::max(steady_period_us(ends_us), traffic.busiest_us_per_byte() * tile_bytes);
  }
  return Prediction{time_us,
                    tiles,
                    simulated,
                    ends_us.back(),
                    simulated * traffic.messages(),
                    simulation.link_use()};
}

}  // namespace ringrun::detail::synthesis
