// Turns calls into plans, and remembers them by shape.
#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>

#include "collectives/algorithms/selection.hpp"
#include "collectives/engine/short_plan.hpp"
#include "collectives/engine/tuned_schedules.hpp"
#include "collectives/msccl/load.hpp"

namespace ringrun::detail {

// The same on all ranks.
struct EngineSettings {
  std::string algorithm;  // empty: chosen for each call
  std::vector<TuningRule> tuning;
  std::vector<LoadedSchedule> imported;  // at most one for each collective and rank count
  bool reproducible = false;
  bool prefers_links = false;            // a protocol is forced, and the board has none
  bool oversubscribed = false;           // some host has more ranks than CPUs
  std::function<bool(int)> is_over_tcp;  // of the link to a world rank; both ends agree
  // Both are optional. They report each new choice, and each call that is planned without the
  // algorithm or schedule that the user asked for.
  std::function<void(const std::string&)> log_choice;
  std::function<void(const std::string&)> warn;
  // Optional too. It reports ranks that give a call different types, with no effect on its result.
  std::function<void(const std::string&)> warn_of_types;
  TunedSchedules tuned_schedules{};  // those that `tuning` names
};

struct Choice {
  Plan plan;
  // For the same call, if it turns out that all ranks' buffers are in the shared heap.
  std::optional<Plan> mapped_plan;
  const LoadedSchedule* imported = nullptr;  // if that is what `plan` runs
  std::size_t padded_count = 0;              // the elements in each block that `plan` expects
  std::optional<ShortPlan> short_plan{};     // does the same as `plan`
  // For the averager. With the second, it reduces an all-reduce to the last rank, which broadcasts.
  const MeanKernels* partial_kernels = nullptr;
  bool broadcasts_results = false;
};

class Planner {
 public:
  Planner(Group& group, const EngineSettings& settings, const Journal& journal);

  // The result lasts until the next call of either of these two.
  const Choice& choose(const Call& call) {
    const Entry* latest = latest_[std::size_t(call.collective)];
    const bool is_plain = call.uneven == nullptr && call.packer == nullptr;
    return latest != nullptr && is_plain && latest->first == shape_of(call) ? latest->second
                                                                            : look_up(call);
  }
  void force_algorithm(std::string_view name);
  bool is_algorithm_forced() const noexcept { return !forced_algorithm_.empty(); }
  bool takes_packer(const Call& call) const;

  // Plans the sum of one segment of an average, with the algorithm of the `whole` call. The result
  // lasts until the next call of this function, and `whole` stays valid.
  const Choice& choose_for_segment(const Call& sum, const Choice& whole);

  // For a call whose mapped plan could not run.
  void note_unmapped_buffers(const Call& call);

  // For an even collective that is part of a call, by the built-in table. The result lasts until
  // the next call of this function.
  const Plan& inner_plan(const Call& call);
  const Plan& exchange_of_heap_addresses();
  // What a rank does in place of that exchange if its own buffers are not in the heap.
  const Plan& refusal_of_heap_addresses(const Call& call);

 private:
  struct Shape {
    std::size_t count = 0;
    // The collective, root and type, whether the operator commutes, and which buffers are packed.
    std::uint64_t kind = 0;
    std::size_t element_bytes = 0;
    const char* op = nullptr;

    friend bool operator==(const Shape&, const Shape&) = default;
  };
  struct ShapeHash {
    std::size_t operator()(const Shape& shape) const noexcept {
      return mix(shape.count, shape.kind ^ reinterpret_cast<std::uintptr_t>(shape.op) << 8);
    }
  };
  struct UnevenChoice {
    Shape shape;
    UnevenBlocks blocks;
    Choice choice;
  };
  using Entry = std::pair<const Shape, Choice>;

  static Shape shape_of(const Call& call) noexcept {
    const std::uint64_t kind = std::uint64_t(call.collective) | std::uint64_t(call.root) << 32;
    const Reducer* reducer = call.reducer;
    if (reducer == nullptr) return {call.count, kind};
    return {call.count,
            kind | std::uint64_t(reducer->type) << 8 | std::uint64_t(reducer->commutative) << 16,
            reducer->element_bytes, reducer->name};
  }

  const Choice& look_up(const Call& call);
  const Choice& choose_uneven(const Call& call, const Shape& shape);
  Choice make_choice(const Call& call);
  CallTraits traits_of(const Call& call) const;
  const Algorithm& select_fitting(CallTraits& traits, const Call& call, std::string_view forced,
                                  std::span<const TuningRule> tuned);
  const RankSchedule& schedule_of(const Algorithm& algorithm, const Call& call);
  const LoadedSchedule* nearest_imported(const CallTraits& traits) const;
  void plan_imported(const LoadedSchedule& imported, const Call& call, Choice& choice);
  Plan plan_built_in(const Algorithm& algorithm, const Call& call);
  void warn_of_unused_algorithm(Collective collective, std::string_view reason) const;
  void warn(const std::string& option, Collective collective, std::string_view reason) const;
  void log_choice(const CallTraits& traits, const Choice& choice, const std::string& remark);

  Group& group_;
  const EngineSettings& settings_;
  const Journal& journal_;
  std::string forced_algorithm_;
  FittingSchedules tuned_schedules_;
  int hosts_;
  int runs_of_a_host_;
  int most_host_ranks_;
  std::array<const Entry*, kCollectiveNames.size()> latest_{};
  std::unordered_map<Shape, Choice, ShapeHash> choices_;
  std::list<UnevenChoice> uneven_choices_;  // the latest first
  // By root, and by whether there are boards.
  std::map<std::tuple<const Algorithm*, int, bool>, RankSchedule> schedules_;
  std::unordered_map<Shape, UnevenChoice, ShapeHash> segment_choices_;
  std::unordered_map<Shape, Plan, ShapeHash> inner_plans_;
  std::optional<Plan> exchange_;
  std::optional<std::pair<int, Plan>> refusal_;               // after the rank whose post it awaits
  std::map<std::pair<Collective, int>, std::string> logged_;  // by the size's power of two
};

}  // namespace ringrun::detail
