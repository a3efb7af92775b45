#include "collectives/verifier/boards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "collectives/verifier/shape.hpp"

namespace ringrun::detail {
namespace {

class BoardCheck {
 public:
  BoardCheck(const Schedule& schedule, Findings& findings)
      : schedule_(schedule),
        findings_(findings),
        ranks_(int(schedule.ranks.size())),
        is_one_host_(std::ranges::adjacent_find(schedule.host_of_rank, std::not_equal_to{}) ==
                     schedule.host_of_rank.end()),
        readers_(ranks_),
        awaited_in_lane_(ranks_) {}

  void run() {
    for (at_.rank = 0; at_.rank < ranks_; ++at_.rank) check_header(schedule_.ranks[at_.rank]);
    if (findings_.any()) return;
    for (at_.rank = 0; at_.rank < ranks_; ++at_.rank) {
      const RankSchedule& rank = schedule_.ranks[at_.rank];
      is_written_.assign(rank.shared_chunks, false);
      for (at_.lane = 0; at_.lane < std::ssize(rank.lanes); ++at_.lane) {
        ++lanes_begun_;
        const Lane& lane = rank.lanes[at_.lane];
        for (at_.step = 0; at_.step < std::ssize(lane); ++at_.step) check_step(lane[at_.step]);
      }
    }
  }

 private:
  using Kind = Problem::Kind;

  bool is_on_this_host(int rank) const {
    return is_one_host_ || schedule_.host_of_rank[rank] == schedule_.host_of_rank[at_.rank];
  }

  void check_header(const RankSchedule& rank) {
    const auto fail = [this](const std::string& what) {
      findings_.add(Kind::malformed, at_, what);
    };
    const RankSchedule& first = schedule_.ranks[0];
    if (rank.board_slots != first.board_slots || rank.shared_chunks != first.shared_chunks) {
      fail(fmt::format("has {} board slots and {} shared chunks, but rank 0 has {} and {}",
                       rank.board_slots, rank.shared_chunks, first.board_slots,
                       first.shared_chunks));
    }
    if (rank.board_slots > kMostBoardSlots)
      fail(fmt::format("has {} board slots, and the limit is {}", rank.board_slots,
                       kMostBoardSlots));
    if (is_one_host_ && rank.lanes.size() > 1 && has_board_steps(rank)) {
      fail("uses the board with all ranks on one host, and so may have only one lane");
    }
    if (!rank.board_readers) return;
    for (const int reader : *rank.board_readers) {
      if (reader >= 0 && reader < ranks_ && is_on_this_host(reader)) continue;
      fail(fmt::format("lists rank {} as a reader, which is not on its host", reader));
    }
    readers_[at_.rank] = *rank.board_readers;
    std::ranges::sort(readers_[at_.rank]);
  }

  static bool has_board_steps(const RankSchedule& rank) {
    const auto names_board = [](const Step& step) {
      return std::ranges::any_of(step.sources, uses_board, &Operand::place) ||
             std::ranges::any_of(step.sinks, uses_board, &Operand::place);
    };
    return std::ranges::any_of(
        rank.lanes, [&](const Lane& lane) { return std::ranges::any_of(lane, names_board); });
  }

  void check_step(const Step& step) {
    for (const auto* operands : {&step.sources, &step.sinks}) {
      for (const Operand& operand : *operands) {
        if (is_on_this_host(owner_of(operand, at_.rank))) continue;
        return findings_.add(
            Kind::malformed, at_,
            fmt::format("uses the memory of rank {}, which is on another host", operand.peer));
      }
    }
    for (const Operand& source : step.sources) {
      if (uses_board(source.place) && source.peer != at_.rank) check_read(source);
    }
    for (const Operand& source : step.sources) {
      if (source.place == Place::board) awaited_in_lane_[source.peer] = lanes_begun_;
    }
    for (const Operand& sink : step.sinks) {
      if (sink.place == Place::shared) check_write(sink.index, step.chunks);
    }
  }

  void check_read(const Operand& source) {
    const int owner = source.peer;
    if (schedule_.ranks[owner].board_readers &&
        !std::ranges::binary_search(readers_[owner], at_.rank)) {
      findings_.add(
          Kind::race, at_,
          fmt::format("reads the board of rank {}, which does not list it as a reader", owner));
    } else if (source.place == Place::shared && awaited_in_lane_[owner] != lanes_begun_) {
      findings_.add(Kind::race, at_,
                    fmt::format("reads shared chunk {} of rank {}, but no earlier step of its lane "
                                "waits for a slot of that rank",
                                source.index, owner));
    }
  }

  void check_write(int first_chunk, int chunks) {
    for (int chunk = first_chunk; chunk < first_chunk + chunks; ++chunk) {
      if (is_written_[chunk])
        return findings_.add(Kind::race, at_, fmt::format("writes shared chunk {} again", chunk));
      is_written_[chunk] = true;
    }
  }

  const Schedule& schedule_;
  Findings& findings_;
  int ranks_;
  bool is_one_host_;
  std::vector<std::vector<int>> readers_;  // that each rank lists, sorted
  StepPlace at_;
  int lanes_begun_ = 0;
  std::vector<int> awaited_in_lane_;  // for each rank, lanes_begun_ at the last wait for its slots
  std::vector<bool> is_written_;      // for each shared chunk of this rank
};

}  // namespace

void check_use_of_boards(const Schedule& schedule, Findings& findings) {
  BoardCheck(schedule, findings).run();
}

}  // namespace ringrun::detail
