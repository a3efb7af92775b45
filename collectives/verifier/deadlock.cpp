#include <fmt/format.h>

#include <deque>

#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {
namespace {

class DeadlockCheck {
 public:
  explicit DeadlockCheck(const StepGraph& graph)
      : graph_(graph), first_sleeper_(graph.size(), kNoLane) {
    for (const StepGraph::LaneSpan& lane : graph.lanes()) {
      ready_.push_back(int(cursors_.size()));
      cursors_.push_back({.step = lane.first});
    }
  }

  std::vector<StepId> run(Findings& findings) {
    for (; !ready_.empty(); ready_.pop_front()) advance(ready_.front());
    for (int lane = 0; lane < int(cursors_.size()); ++lane) {
      if (cursors_[lane].step == graph_.lanes()[lane].end) continue;
      report_cycle(lane, findings);
      break;
    }
    return std::move(order_);
  }

 private:
  static constexpr int kNoLane = -1;

  struct Cursor {
    StepId step;
    std::size_t waits_passed = 0;
    bool started = false;  // has taken its message, and may lack room to send
    StepId blocker = kNoStep;
    int next_sleeper = kNoLane;
  };

  bool finished(StepId id) const { return cursors_[graph_.lane_of(id)].step > id; }
  bool started(StepId id) const {
    const Cursor& cursor = cursors_[graph_.lane_of(id)];
    return cursor.step > id || (cursor.step == id && cursor.started);
  }

  void sleep(int lane, StepId blocker) {
    cursors_[lane].blocker = blocker;
    cursors_[lane].next_sleeper = first_sleeper_[blocker];
    first_sleeper_[blocker] = lane;
  }

  void wake(StepId id) {
    for (int lane = first_sleeper_[id]; lane != kNoLane; lane = cursors_[lane].next_sleeper) {
      ready_.push_back(lane);
    }
    first_sleeper_[id] = kNoLane;
  }

  void advance(int lane) {
    Cursor& cursor = cursors_[lane];
    while (cursor.step != graph_.lanes()[lane].end) {
      const StepId id = cursor.step;
      if (!cursor.started) {
        const std::span<const StepId> awaited = graph_.awaited(id);
        for (; cursor.waits_passed < awaited.size(); ++cursor.waits_passed) {
          const StepId other = awaited[cursor.waits_passed];
          if (!finished(other)) return sleep(lane, other);
        }
        cursor.started = true;
        order_.push_back(id);
        wake(id);
      }
      const StepId room = graph_.makes_room(id);
      if (room != kNoStep && !started(room)) return sleep(lane, room);
      cursor = {.step = id + 1};
      wake(id);
    }
  }

  // Each stuck lane waits for a stuck lane, so following the waits ends in a cycle.
  void report_cycle(int lane, Findings& findings) const {
    constexpr int kMostShown = 6;
    const auto next = [&](int from) { return graph_.lane_of(cursors_[from].blocker); };
    std::vector<bool> seen(cursors_.size());
    for (; !seen[lane]; lane = next(lane)) seen[lane] = true;

    std::string text = "deadlock: it";
    int shown = 0;
    int at = lane;
    do {
      const Cursor& cursor = cursors_[at];
      const char* reason = " waits for ";
      if (cursor.started) reason = " has no room to send before a receive in ";
      if (cursor.blocker == graph_.sender(cursor.step)) reason = " waits for a message from ";
      if (shown > 0) text += ", which";
      text += reason + findings.name(graph_.place(cursor.blocker));
      at = next(at);
      if (cursors_[at].step != cursor.blocker) {
        text += fmt::format(", behind step {}", graph_.place(cursors_[at].step).step);
      }
    } while (at != lane && ++shown < kMostShown);
    if (at != lane) text += ", and so on in a circle";
    findings.add(Problem::Kind::deadlock, graph_.place(cursors_[lane].step), text);
  }

  const StepGraph& graph_;
  std::vector<Cursor> cursors_;
  std::vector<int> first_sleeper_;  // of each step
  std::deque<int> ready_;
  std::vector<StepId> order_;
};

}  // namespace

std::vector<StepId> order_steps(const StepGraph& graph, Findings& findings) {
  return DeadlockCheck(graph).run(findings);
}

}  // namespace ringrun::detail
