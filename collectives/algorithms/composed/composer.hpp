// Writes one rank's schedule in terms of lists of chunks. It lays out scratch and the board, adds
// the waits that shared chunks need, notes the readers, and joins steps on neighbouring chunks.
#pragma once

#include <set>
#include <span>
#include <utility>
#include <vector>

#include "collectives/algorithms/composed/levels.hpp"

namespace ringrun::detail::algorithms {

struct Piece {
  Operand at;
  int sized_like = 0;  // as in Step
};

// Chunks that travel together. An empty bundle travels as a signal.
using Bundle = std::vector<Piece>;

// These chunks of a buffer that has the most blocks.
Bundle bundle_of(Place buffer, std::span<const int> chunks);
Bundle bundle_of(Place buffer, Range chunks);
Bundle slice(const Bundle& bundle, Range pieces);
void append(Bundle& bundle, const Bundle& more);

// Room on every rank's board for one bundle. A single chunk lies in the slot itself, and more lie
// in shared chunks that the slot announces.
struct Shelf {
  int slot = 0;  // also the channel, where a link stands in for the board
  int first_chunk = 0;
  int capacity = 0;
};

class Composer {
 public:
  explicit Composer(const Participant& self) : self_(self) { schedule_.lanes.emplace_back(); }

  // All ranks add the same shelves in the same order.
  Shelf add_shelf(int capacity);
  bool shares_board_with(int rank) const;

  Bundle scratch_like(Bundle bundle);
  void copy(const Bundle& from, const Bundle& to) { reduce({&from, 1}, to); }
  // Each piece of `to` gets the reduction of the same piece of all shares.
  void reduce(std::span<const Bundle> shares, const Bundle& to);
  // The same into scratch. A single share stays where it is.
  Bundle reduced(std::span<const Bundle> shares);

  // One message on a link. The pieces of `to` lie side by side.
  void send(const Bundle& bundle, int peer, int channel);
  void receive(int peer, int channel, const Bundle& to);
  Bundle received(int peer, int channel, const Bundle& like);

  // Through the board. This rank may be among the readers, and may be the owner.
  void post(const Shelf& shelf, const Bundle& bundle, std::span<const int> readers);
  Bundle take(const Shelf& shelf, int owner, int first_piece, Bundle like);

  // A whole bundle, through the board where there is one, and otherwise on a link.
  void pass(const Shelf& shelf, const Bundle& bundle, std::span<const int> readers);
  Bundle accept(const Shelf& shelf, int owner, const Bundle& like);

  // Later steps follow all earlier ones, but overlap with those of the next tile if they may.
  void start_phase();
  Lane& lane() { return schedule_.lanes.back(); }
  RankSchedule finish(int chunks_per_block = 1);

 private:
  Bundle side_by_side(const Bundle& bundle);
  bool last_step_wrote(const Piece& piece);

  const Participant& self_;
  RankSchedule schedule_;
  std::vector<Bundle> posted_;  // by slot
  std::set<int> readers_;
  std::set<std::pair<int, int>> awaited_;  // owners and slots, in this lane
};

}  // namespace ringrun::detail::algorithms
