#include "collectives/verifier/shape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace ringrun::detail {
namespace {

class ShapeCheck {
 public:
  ShapeCheck(const Schedule& schedule, Findings& findings)
      : schedule_(schedule), findings_(findings), ranks_(int(schedule.ranks.size())) {}

  void run() {
    check_header();
    if (findings_.any()) return;
    for (at_.rank = 0; at_.rank < ranks_; ++at_.rank) {
      const std::vector<Lane>& lanes = schedule_.ranks[at_.rank].lanes;
      for (at_.lane = 0; at_.lane < int(lanes.size()); ++at_.lane) {
        for (at_.step = 0; at_.step < int(lanes[at_.lane].size()); ++at_.step) {
          check_step(lanes[at_.lane][at_.step]);
        }
      }
    }
    if (!findings_.any()) refuse_above_limit(chunks_used_, "its steps name");
  }

 private:
  void fail(const std::string& what) { findings_.add(Problem::Kind::malformed, at_, what); }

  static void refuse_above_limit(std::int64_t chunks, const std::string& what) {
    if (chunks <= kMaxScheduleChunks) return;
    throw Error(Fault::invalid_argument,
                fmt::format("the schedule is too large: {} {} chunks, and the limit is {}", what,
                            chunks, kMaxScheduleChunks),
                "use fewer chunks");
  }

  std::int64_t chunks_in(int blocks) const {
    return std::int64_t{blocks} * schedule_.ranks[0].chunks_per_block;
  }

  void check_header() {
    if (ranks_ == 0) return fail("the schedule has no ranks");
    if (ranks_ > kMaxScheduleRanks) {
      throw Error(
          Fault::invalid_argument,
          fmt::format("the schedule has {} ranks, and the limit is {}", ranks_, kMaxScheduleRanks));
    }
    if (!schedule_.in_place && !schedule_.out_of_place) {
      fail("the schedule claims to work neither in place nor out of place");
    }
    if (schedule_.root < 0 || schedule_.root >= ranks_) {
      fail(fmt::format("the root, {}, is not a rank", schedule_.root));
    }
    if (!schedule_.host_of_rank.empty() && std::ssize(schedule_.host_of_rank) != ranks_) {
      fail("the schedule must give a host for every rank, or for none");
    }
    std::int64_t chunks = 0;
    for (at_.rank = 0; at_.rank < ranks_; ++at_.rank) {
      const RankSchedule& rank = schedule_.ranks[at_.rank];
      if (rank.chunks_per_block < 1 || rank.scratch_chunks < 0 || rank.board_slots < 0 ||
          rank.shared_chunks < 0) {
        fail("a block needs at least one chunk, and no count may be negative");
      } else if (rank.chunks_per_block != schedule_.ranks[0].chunks_per_block) {
        fail(fmt::format("has {} chunks in a block, but rank 0 has {}", rank.chunks_per_block,
                         schedule_.ranks[0].chunks_per_block));
      }
      chunks += chunks_in(input_blocks(schedule_.collective, ranks_)) +
                chunks_in(output_blocks(schedule_.collective, ranks_)) + rank.scratch_chunks +
                rank.board_slots + rank.shared_chunks;
    }
    refuse_above_limit(chunks, "its buffers have");
  }

  void check_step(const Step& step) {
    if (step.chunks < 0) return fail("has a negative number of chunks");
    if (step.chunks > 0 && (step.sources.empty() || step.sinks.empty())) {
      return fail("moves data, and so needs a source and a sink");
    }
    if (step.chunks > 0 && step.sources.size() > 1 && !reduces(schedule_.collective)) {
      return fail(fmt::format("reduces, but {} has no operator", name_of(schedule_.collective)));
    }
    for (const auto* operands : {&step.sources, &step.sinks}) {
      if (std::ranges::count(*operands, Place::link, &Operand::place) > 1) {
        fail("has more than one link among its sources, or among its sinks");
      }
      for (const Operand& operand : *operands) check_operand(operand, step.chunks);
      chunks_used_ += std::int64_t{step.chunks} * std::int64_t(operands->size());
    }
    for (const Operand& sink : step.sinks) {
      if (uses_board(sink.place) && sink.peer != at_.rank) {
        fail(fmt::format("writes on the board of rank {}, which is not its own", sink.peer));
      }
    }
    for (const StepRef& other : step.after) check_dependency(other);
    for (const int chunk : step.sized_like) {
      if (chunk >= 0 && chunk < chunks_in(most_blocks(schedule_.collective, ranks_))) continue;
      fail(fmt::format("is sized like chunk {}, which does not exist", chunk));
    }
  }

  void check_dependency(StepRef other) {
    if (has_step(schedule_.ranks[at_.rank], other)) return;
    fail(fmt::format("waits for step {} of {} {}, which does not exist", other.step,
                     findings_.lane_word(), other.lane));
  }

  void check_operand(const Operand& operand, int chunks) {
    const bool link = operand.place == Place::link;
    const int owner = link ? operand.peer : owner_of(operand, at_.rank);
    if (owner < 0 || owner >= ranks_) {
      return fail(fmt::format("names rank {}, but there are {}", owner, ranks_));
    }
    if (link) {
      if (owner == at_.rank) fail("has a link to its own rank");
      if (operand.index < 0) fail("has a negative channel");
    } else if (operand.place == Place::board) {
      check_range("board", operand, std::max(chunks, 1), schedule_.ranks[owner].board_slots);
    } else if (chunks == 0) {
      return;
    } else if (operand.place == Place::shared) {
      check_range("shared scratch", operand, chunks, schedule_.ranks[owner].shared_chunks);
    } else if (operand.place == Place::scratch) {
      check_range("scratch", operand, chunks, schedule_.ranks[owner].scratch_chunks);
    } else if (is_input(operand.place)) {
      if (!has_input(schedule_, owner)) return fail("uses the input, which only the root has");
      check_range("input", operand, chunks, chunks_in(input_blocks(schedule_.collective, ranks_)));
    } else {
      if (!has_output(schedule_, owner)) return fail("uses the output, which only the root has");
      check_range("output", operand, chunks,
                  chunks_in(output_blocks(schedule_.collective, ranks_)));
    }
  }

  void check_range(const char* buffer, const Operand& operand, int chunks, std::int64_t size) {
    const std::int64_t first = operand.index;
    if (first >= 0 && first + chunks <= size) return;
    fail(fmt::format("uses chunk {} of the {}, which has {}",
                     first < 0 ? first : first + chunks - 1, buffer, size));
  }

  const Schedule& schedule_;
  Findings& findings_;
  int ranks_;
  StepPlace at_;
  std::int64_t chunks_used_ = 0;
};

}  // namespace

bool has_step(const RankSchedule& rank, StepRef ref) {
  return ref.lane >= 0 && ref.lane < std::ssize(rank.lanes) && ref.step >= 0 &&
         ref.step < std::ssize(rank.lanes[ref.lane]);
}

bool has_input(const Schedule& schedule, int rank) {
  return schedule.collective != Collective::scatter || rank == schedule.root;
}

bool has_output(const Schedule& schedule, int rank) {
  const bool only_root =
      schedule.collective == Collective::gather || schedule.collective == Collective::reduce;
  return !only_root || rank == schedule.root;
}

void check_shape(const Schedule& schedule, Findings& findings) {
  ShapeCheck(schedule, findings).run();
}

}  // namespace ringrun::detail
