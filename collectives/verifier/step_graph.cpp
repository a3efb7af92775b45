#include "collectives/verifier/step_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace ringrun::detail {
namespace {

std::string stream_end(const char* direction, const Operand& link) {
  return fmt::format("{} rank {} on channel {}", direction, link.peer, link.index);
}

}  // namespace

const Operand* find_link(const std::vector<Operand>& operands) {
  const auto link = std::ranges::find(operands, Place::link, &Operand::place);
  return link == operands.end() ? nullptr : &*link;
}

StepGraph::StepGraph(const Schedule& schedule, Findings& findings) : schedule_(schedule) {
  for (int rank = 0; rank < int(schedule.ranks.size()); ++rank) {
    first_lane_.push_back(int(lanes_.size()));
    int lane = 0;
    for (const Lane& steps : schedule.ranks[rank].lanes) {
      const StepId first = size();
      for (const Step& each : steps) nodes_.push_back({&each, int(lanes_.size())});
      lanes_.push_back({rank, lane++, first, size()});
    }
  }
  first_lane_.push_back(int(lanes_.size()));
  match_messages(findings);
  collect_waits(findings);
}

std::span<const StepGraph::LaneSpan> StepGraph::lanes_of(int rank) const {
  return {lanes_.data() + first_lane_[rank], lanes_.data() + first_lane_[rank + 1]};
}

StepPlace StepGraph::place(StepId id) const {
  const LaneSpan& lane = lanes_[lane_of(id)];
  return {lane.rank, lane.lane, id - lane.first};
}

void StepGraph::match_messages(Findings& findings) {
  struct StreamSteps {
    std::vector<StepId> sends;
    std::vector<StepId> receives;
  };
  std::map<std::tuple<int, int, int>, StreamSteps> streams;  // by sender, receiver and channel
  for (StepId id = 0; id < size(); ++id) {
    if (const Operand* link = find_link(step(id).sinks)) {
      streams[{rank_of(id), link->peer, link->index}].sends.push_back(id);
    }
    if (const Operand* link = find_link(step(id).sources)) {
      streams[{link->peer, rank_of(id), link->index}].receives.push_back(id);
    }
  }
  for (const auto& [key, stream] : streams) match_stream(stream.sends, stream.receives, findings);
}

void StepGraph::match_stream(std::span<const StepId> sends, std::span<const StepId> receives,
                             Findings& findings) {
  using enum Problem::Kind;
  const auto sending = [&](StepId id) {
    return stream_end("sends to", *find_link(step(id).sinks));
  };
  const auto receiving = [&](StepId id) {
    return stream_end("receives from", *find_link(step(id).sources));
  };
  const auto shared = [&](std::span<const StepId> ends, const auto& describe) {
    if (ends.empty() || lane_of(ends.front()) == lane_of(ends.back())) return false;
    findings.add(
        race, place(ends.back()),
        fmt::format("{}, as {} {} does; two cannot share a connection, so give one another channel",
                    describe(ends.back()), findings.lane_word(), place(ends.front()).lane));
    return true;
  };
  const bool receivers_share = shared(receives, receiving);
  if (shared(sends, sending) || receivers_share) return;

  for (std::size_t index = 0; index < std::min(sends.size(), receives.size()); ++index) {
    const StepId send = sends[index];
    const StepId receive = receives[index];
    nodes_[receive].sender = send;
    if (index > 0) nodes_[send].makes_room = receives[index - 1];
    if (const int expected = step(receive).chunks; step(send).chunks != expected) {
      return findings.add(
          Problem::Kind::size, place(receive),
          fmt::format("expects {} chunk{}, but {} sends {}", expected, expected == 1 ? "" : "s",
                      findings.name(place(send)), step(send).chunks));
    }
  }
  if (sends.size() > receives.size()) {
    const StepId extra = sends[receives.size()];
    findings.add(unmatched, place(extra), sending(extra) + ", but nothing receives this message");
  } else if (receives.size() > sends.size()) {
    const StepId extra = receives[sends.size()];
    findings.add(unmatched, place(extra), receiving(extra) + ", but nothing sends this message");
  }
}

std::vector<std::vector<StepId>> StepGraph::find_board_writers(Findings& findings) const {
  std::vector<std::vector<StepId>> writers;
  writers.reserve(schedule_.ranks.size());
  for (const RankSchedule& rank : schedule_.ranks) writers.emplace_back(rank.board_slots, kNoStep);
  for (StepId id = 0; id < size(); ++id) {
    for (const Operand& sink : step(id).sinks) {
      if (sink.place != Place::board) continue;
      for (int slot = sink.index; slot < sink.index + std::max(step(id).chunks, 1); ++slot) {
        StepId& writer = writers[sink.peer][slot];
        if (writer != kNoStep) {
          findings.add(
              Problem::Kind::race, place(id),
              fmt::format("writes board slot {}, as {} does", slot, findings.name(place(writer))));
        }
        writer = id;
      }
    }
  }
  return writers;
}

void StepGraph::collect_waits(Findings& findings) {
  const std::vector<std::vector<StepId>> writers = find_board_writers(findings);
  for (StepId id = 0; id < size(); ++id) {
    awaited_begin_.push_back(std::uint32_t(awaited_.size()));
    for (const StepRef& other : step(id).after) {
      awaited_.push_back(lanes_of(rank_of(id))[other.lane].first + other.step);
    }
    if (sender(id) != kNoStep) awaited_.push_back(sender(id));
    for (const Operand& source : step(id).sources) {
      if (source.place != Place::board) continue;
      for (int slot = source.index; slot < source.index + std::max(step(id).chunks, 1); ++slot) {
        const StepId writer = writers[source.peer][slot];
        if (writer != kNoStep) {
          awaited_.push_back(writer);
          continue;
        }
        findings.add(Problem::Kind::unmatched, place(id),
                     fmt::format("waits for board slot {} of rank {}, which nothing writes", slot,
                                 source.peer));
      }
    }
  }
  awaited_begin_.push_back(std::uint32_t(awaited_.size()));
}

}  // namespace ringrun::detail
