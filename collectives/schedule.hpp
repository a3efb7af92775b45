// The one representation of an algorithm. It is symbolic: it knows chunks, but no sizes.
//
// Each block of a buffer is cut into `chunks_per_block` chunks, which may be uneven or empty, and
// chunks are numbered through the buffer. Long chunks are cut into tiles, and each lane then runs
// all its steps for the first tile, all again for the second, and so on. Dependencies hold within
// a tile, and no lane runs kTilesInFlight tiles ahead of another lane of its rank. Scratch and
// board slots hold one tile each, so memory does not grow with the message.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

inline constexpr int kTilesInFlight = 4;
inline constexpr int kMostBoardSlots = 16;

enum class Place : std::uint8_t {
  input,    // `index` is the first chunk
  output,   // likewise
  scratch,  // likewise
  // The next message from or to `peer` on channel `index`. Such a stream is first in, first out,
  // belongs to one lane at each end, and is sure to buffer one message but no more.
  link,
  // Slot `index` on the board of `peer`, a rank of this host. Its owner writes it at most once, and
  // any number of readers wait for that. It holds one chunk.
  board,
  peer_input,   // chunks in the buffers of `peer`, which this rank has mapped; nothing waits for
  peer_output,  // these, so a schedule orders their use through the board
  // Scratch chunks that `peer`, a rank of this host, writes at most once and others read. A reader
  // first waits for a slot that `peer` wrote later, in an earlier step of the reader's lane.
  shared,
};

constexpr bool uses_board(Place place) { return place == Place::board || place == Place::shared; }
constexpr bool is_input(Place place) { return place == Place::input || place == Place::peer_input; }
constexpr bool is_output(Place place) {
  return place == Place::output || place == Place::peer_output;
}

struct Operand {
  Place place = Place::input;
  std::int32_t index = 0;
  std::int32_t peer = -1;

  friend bool operator==(const Operand&, const Operand&) = default;
};

struct StepRef {
  std::int32_t lane = 0;
  std::int32_t step = 0;

  friend bool operator==(const StepRef&, const StepRef&) = default;
};

// Reduces the sources from left to right, or copies a single one, into every sink. A sink may be
// one of the sources. At most one source and one sink is a link.
struct Step {
  std::vector<Operand> sources;
  std::vector<Operand> sinks;
  // Consecutive chunks of every operand. With 0 no data moves: the step only waits for its link and
  // board sources, and signals its link and board sinks.
  std::int32_t chunks = 1;
  // Steps in other lanes of this rank that must have finished.
  std::vector<StepRef> after;
  // Only for a step that names no input or output chunk to take its sizes from: for each of its
  // chunks, a chunk of that size in the buffer with the most blocks.
  std::vector<std::int32_t> sized_like;

  friend bool operator==(const Step&, const Step&) = default;
};

// The steps of a lane run in order. Lanes run side by side.
using Lane = std::vector<Step>;

struct RankSchedule {
  std::int32_t chunks_per_block = 1;  // the same on every rank
  std::int32_t scratch_chunks = 0;
  std::int32_t board_slots = 0;    // the same on every rank
  std::int32_t shared_chunks = 0;  // likewise
  // Only one, if the schedule uses the board and all ranks are on one host.
  std::vector<Lane> lanes;
  // The ranks that wait for this one's slots. If unset, any rank of the host may.
  std::optional<std::vector<std::int32_t>> board_readers{};
  // By slot, or empty: the ranks of this host, with those that are awaited together side by side.
  // Readers then wait at the board's Roster, whose rules the schedule must keep.
  std::vector<std::vector<std::int32_t>> rosters{};

  friend bool operator==(const RankSchedule&, const RankSchedule&) = default;
};

// In place, the buffer with fewer blocks is this rank's block of the other; buffers with equally
// many are the same. A broadcast is always in place.
struct Schedule {
  std::string name;
  Collective collective = Collective::all_reduce;
  int root = 0;
  bool in_place = false;      // right when the buffers alias
  bool out_of_place = false;  // right when they do not
  std::vector<RankSchedule> ranks;
  std::vector<int> host_of_rank{};  // empty: all ranks may share memory
};

}  // namespace ringrun::detail
