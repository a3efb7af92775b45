#include "collectives/synthesis/simulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <queue>
#include <utility>

#include "base/error.hpp"
#include "collectives/msccl/load.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr int kLeastTiles = 4 * kTilesInFlight;

class Simulation {
 public:
  Simulation(const Network& network, const StepGraph& graph, int tiles, double tile_bytes,
             double sample_us)
      : network_(network),
        graph_(graph),
        tiles_(tiles),
        tile_bytes_(tile_bytes),
        sample_us_(sample_us),
        steps_(graph.size()),
        ranks_(network.ranks()),
        free_at_us_(network.links().size()),
        turns_(network.ranks() * network.ranks()),
        tile_ends_us_(tiles) {
    if (sample_us > 0) link_use_.resize(network.links().size());
    for (StepId id = 0; id < graph.size(); ++id) {
      if (const Operand* link = find_link(graph.step(id).sinks)) steps_[id].peer = link->peer;
      steps_[id].chunks = graph.step(id).chunks;
      if (graph.sender(id) != kNoStep) steps_[graph.sender(id)].receiver = id;
    }
    for (const StepGraph::LaneSpan& lane : graph.lanes()) {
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

  std::vector<std::vector<float>> take_link_use() { return std::move(link_use_); }

 private:
  static constexpr int kNone = -1;

  struct StepState {
    int peer = kNone;
    int chunks = 0;
    StepId receiver = kNoStep;
    int tiles_done = 0;
    int tiles_arrived = 0;
    int first_sleeper = kNone;
  };
  struct LaneState {
    StepId step;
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
    StepId receiver;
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
    const int rank = graph_.lanes()[lane].rank;
    while (state.tile < tiles_) {
      if (state.tile >= ranks_[rank].tiles_done + kTilesInFlight) {
        return ranks_[rank].held_back.push_back(lane);
      }
      const StepId id = state.step;
      for (const StepId other : graph_.awaited(id)) {
        if (other == graph_.sender(id)) {
          state.awaits_message = steps_[id].tiles_arrived <= state.tile;
          if (state.awaits_message) return;
        } else if (steps_[other].tiles_done <= state.tile) {
          state.next_sleeper = std::exchange(steps_[other].first_sleeper, lane);
          return;
        }
      }
      if (steps_[id].peer != kNone) return send(lane, rank, steps_[id]);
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
    const StepGraph::LaneSpan& span = graph_.lanes()[lane];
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

  void send(int lane, int rank, const StepState& step) {
    const Network::Route& route = network_.route(rank, step.peer);
    const int path =
        route.paths > 1 ? turns_[rank * network_.ranks() + step.peer]++ % route.paths : 0;
    if (spare_messages_.empty()) {
      spare_messages_.push_back(int(messages_.size()));
      messages_.emplace_back();
    }
    const int id = spare_messages_.back();
    spare_messages_.pop_back();
    messages_[id] = {network_.path(route, path), step.receiver, step.chunks * tile_bytes_, now_us_};
    events_.push({cross_link(id), sequence_++, ~lane});
  }

  // Returns when the message has left the link.
  double cross_link(int id) {
    Message& message = messages_[id];
    const int link_id = message.links_ahead.front();
    const TopologyLink& link = network_.links()[link_id];
    const double start_us = std::max(now_us_, free_at_us_[link_id]);
    free_at_us_[link_id] = start_us + message.bytes / link.bytes_per_us;
    if (sample_us_ > 0) record(link_use_[link_id], start_us, free_at_us_[link_id]);
    const double left_us = std::max(free_at_us_[link_id], message.tail_us);
    message.tail_us = left_us + link.latency_us;
    message.links_ahead = message.links_ahead.subspan(1);
    events_.push({message.links_ahead.empty() ? message.tail_us : start_us + link.latency_us,
                  sequence_++, id});
    return left_us;
  }

  void move_message(int id) {
    const Message& message = messages_[id];
    if (!message.links_ahead.empty()) return void(cross_link(id));
    spare_messages_.push_back(id);
    ++steps_[message.receiver].tiles_arrived;
    const int lane = graph_.lane_of(message.receiver);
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
  const StepGraph& graph_;
  int tiles_;
  double tile_bytes_;
  double sample_us_;
  std::vector<StepState> steps_;
  std::vector<LaneState> lanes_;
  std::vector<RankState> ranks_;
  std::vector<double> free_at_us_;  // of each link
  std::vector<int> turns_;          // of each pair of ranks, among its paths
  std::vector<Message> messages_;
  std::vector<int> spare_messages_;
  std::priority_queue<Event> events_;
  std::uint32_t sequence_ = 0;
  std::deque<int> ready_;
  double now_us_ = 0;
  std::vector<double> tile_ends_us_;
  std::vector<std::vector<float>> link_use_;
};

struct Traffic {
  std::int64_t messages = 0;
  double busiest_us_per_byte = 0;  // of a chunk
};

std::optional<Traffic> measure_traffic(const Network& network, const Schedule& schedule) {
  Traffic traffic;
  std::vector<double> us_per_byte(network.links().size());
  for (int rank = 0; rank < network.ranks(); ++rank) {
    for (const Lane& lane : schedule.ranks[rank].lanes) {
      for (const Step& step : lane) {
        const Operand* link = find_link(step.sinks);
        if (link == nullptr) continue;
        const Network::Route& route = network.route(rank, link->peer);
        if (route.paths == 0) return std::nullopt;
        ++traffic.messages;
        for (int path = 0; path < route.paths; ++path) {
          for (const int id : network.path(route, path)) {
            us_per_byte[id] += step.chunks / network.links()[id].bytes_per_us / route.paths;
            traffic.busiest_us_per_byte = std::max(traffic.busiest_us_per_byte, us_per_byte[id]);
          }
        }
      }
    }
  }
  return traffic;
}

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
  const double chunk_bytes = block_bytes / schedule.ranks[0].chunks_per_block;
  const std::optional<Traffic> traffic = measure_traffic(network, schedule);
  if (!traffic || traffic->busiest_us_per_byte * chunk_bytes > options.give_up_us) {
    return std::nullopt;
  }
  const auto [tiles, tile_bytes] = tile_chunk(chunk_bytes, double(imported_tile_bytes(schedule)));
  if (traffic->messages == 0) return Prediction{.tiles = tiles, .simulated_tiles = tiles};
  const std::int64_t simulated = std::min(
      tiles, std::max<std::int64_t>(kLeastTiles, options.most_messages / traffic->messages));

  Findings findings("lane");
  const StepGraph graph(schedule, findings);
  Simulation simulation(network, graph, int(simulated), tile_bytes, options.sample_us);
  const std::vector<double> ends_us = simulation.run();
  double time_us = ends_us.back();
  if (simulated < tiles) {
    time_us += double(tiles - simulated) *
               std::max(steady_period_us(ends_us), traffic->busiest_us_per_byte * tile_bytes);
  }
  return Prediction{time_us,
                    tiles,
                    simulated,
                    ends_us.back(),
                    simulated * traffic->messages,
                    simulation.take_link_use()};
}

}  // namespace ringrun::detail::synthesis
