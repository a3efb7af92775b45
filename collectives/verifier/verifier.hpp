// Runs all ranks of a schedule on symbols, and so proves it right for every size and every timing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collectives/schedule.hpp"

namespace ringrun::detail {

// Past these a schedule is refused with Fault::invalid_argument.
inline constexpr int kMaxScheduleRanks = 4096;
inline constexpr std::int64_t kMaxScheduleChunks = 1 << 25;  // in all buffers, and in all steps

struct Problem {
  enum class Kind : std::uint8_t { malformed, unmatched, size, deadlock, race, result };

  Kind kind = Kind::malformed;
  int rank = -1;  // each of these three is -1 if the problem lies with no single one
  int lane = -1;
  int step = -1;
  std::string message;  // starts with the place: "rank 2, lane 8, step 0: ..."
};

std::string_view name_of(Problem::Kind kind);

// What the engine must know of a correct schedule.
struct ScheduleFacts {
  // Out of place, some step writes an input.
  bool writes_input = false;
  // In place, some step writes a part of an input that is not also output.
  bool writes_input_in_place = false;
  // Every result is reduced in rank order, so the operator need not commute.
  bool keeps_rank_order = true;
  // All ranks of an all-reduce reduce a chunk in one tree, up to swapping the operands of a pair.
  bool same_bits = true;
  // Every chunk only goes to places for chunks with its number in a block, so a block may have any
  // size. Otherwise the size must be a multiple of chunks_per_block elements.
  bool uneven_chunks = true;
  // Every chunk also only goes to places for its own block, so blocks may differ in size (v forms).
  bool uneven_blocks = true;
};

struct Verification {
  std::vector<Problem> problems;  // the first few, causes before effects
  ScheduleFacts facts;            // only if valid()

  bool valid() const { return problems.empty(); }
  std::string summary() const;  // a line for each problem
};

// Proves, in place and out of place as the schedule claims:
// - Every output holds what the collective defines.
// - Every message has one receiver, of the same size whatever the sizes of the chunks are.
// - No rank waits for ever if each stream buffers one message. A step first takes its message,
//   which frees that stream, and then waits for room to send.
// - Two uses of a chunk, one of them a write, are always ordered, however much streams buffer.
// - Peers use a rank's buffers only after it has begun and before it ends.
// - Ranks share memory only within a host, and keep the board's rules, which schedule.hpp gives.
// Only the root has the output of a reduce or gather, and the input of a scatter.
Verification verify_schedule(const Schedule& schedule);

// The same for a schedule from MSCCL XML, which has no notion of uneven chunks: fills in
// Step::sized_like, records a need for equal chunks as a fact and not as a problem, and says
// "thread block" for a lane.
Verification verify_imported_schedule(Schedule& schedule);

}  // namespace ringrun::detail
