#include "collectives/verifier/chunk_map.hpp"

#include <algorithm>
#include <utility>

namespace ringrun::detail {

ChunkMap::ChunkMap(const Schedule& schedule, bool in_place)
    : schedule_(schedule),
      in_place_(in_place),
      ranks_(int(schedule.ranks.size())),
      per_block_(schedule.ranks[0].chunks_per_block),
      input_chunks_(input_blocks(schedule.collective, ranks_) * per_block_),
      output_chunks_(output_blocks(schedule.collective, ranks_) * per_block_) {
  const auto allocate = [this](int chunks) { return std::exchange(cells_, cells_ + chunks); };
  for (int rank = 0; rank < ranks_; ++rank) {
    Buffers& first = first_cell_.emplace_back();
    if (in_place) {
      first.input = first.output = allocate(std::max(input_chunks_, output_chunks_));
      if (input_chunks_ < output_chunks_) first.input += rank * per_block_;
      if (output_chunks_ < input_chunks_) first.output += rank * per_block_;
    } else {
      first.input = allocate(input_chunks_);
      first.output = allocate(output_chunks_);
    }
    first.scratch = allocate(schedule.ranks[rank].scratch_chunks);
    first.board = allocate(schedule.ranks[rank].board_slots);
    first.shared = allocate(schedule.ranks[rank].shared_chunks);
  }
}

int ChunkMap::cell(const Operand& operand, int rank) const {
  const Buffers& first = first_cell_[owner_of(operand, rank)];
  if (is_input(operand.place)) return first.input + operand.index;
  if (is_output(operand.place)) return first.output + operand.index;
  if (operand.place == Place::shared) return first.shared + operand.index;
  return (operand.place == Place::scratch ? first.scratch : first.board) + operand.index;
}

bool ChunkMap::only_input(int cell, int rank) const {
  const Buffers& first = first_cell_[rank];
  const bool output = cell >= first.output && cell < first.output + output_chunks_;
  return cell >= first.input && cell < first.input + input_chunks_ &&
         !(output && has_output(schedule_, rank));
}

std::int64_t ChunkMap::size_class(bool input, int rank, int chunk) const {
  if (schedule_.collective == Collective::all_to_all) {
    const int other = chunk / per_block_;
    // In place, what two ranks exchange has one size.
    const bool mine_first = in_place_ ? rank < other : input;
    const std::int64_t pair = mine_first ? rank * ranks_ + other : other * ranks_ + rank;
    return pair * per_block_ + chunk % per_block_;
  }
  const bool own_block = input ? input_chunks_ < output_chunks_ : output_chunks_ < input_chunks_;
  return own_block ? rank * per_block_ + chunk : chunk;
}

bool ChunkMap::input_is_given(int rank) const {
  if (schedule_.collective == Collective::broadcast) return rank == schedule_.root;
  return has_input(schedule_, rank);
}

std::optional<Expected> ChunkMap::expected(int rank, int chunk) const {
  if (!has_output(schedule_, rank)) return std::nullopt;
  const int block = chunk / per_block_;
  const int within = chunk % per_block_;
  const int mine = rank * per_block_ + within;
  const int root = schedule_.root;
  switch (schedule_.collective) {
    using enum Collective;
    case all_reduce:
    case reduce: return Expected{chunk, 0, ranks_ - 1};
    case reduce_scatter: return Expected{mine, 0, ranks_ - 1};
    case all_gather:
    case gather: return Expected{within, block, block};
    case broadcast: return Expected{chunk, root, root};
    case scatter: return Expected{mine, root, root};
    case all_to_all: return Expected{mine, block, block};
    case scan: return Expected{chunk, 0, rank};
    case exclusive_scan:
      if (rank > 0) return Expected{chunk, 0, rank - 1};
      break;
    case barrier: break;
  }
  return std::nullopt;
}

}  // namespace ringrun::detail
