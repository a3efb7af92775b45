// Numbers every chunk of every rank, so that chunks which alias get the same number, and says what
// the collective defines for each.
#pragma once

#include <optional>

#include "collectives/verifier/shape.hpp"
#include "collectives/verifier/symbols.hpp"

namespace ringrun::detail {

class ChunkMap {
 public:
  ChunkMap(const Schedule& schedule, bool in_place);

  int cells() const { return cells_; }
  int input_chunks() const { return input_chunks_; }
  int output_chunks() const { return output_chunks_; }

  // The first cell of an operand, other than a link, of a step of `rank`.
  int cell(const Operand& operand, int rank) const;
  // Whether this cell of `rank` is in the input and not in the output.
  bool only_input(int cell, int rank) const;

  // Two chunks have the same size in every call exactly if their classes are equal. Modulo
  // chunks_per_block, the class is the chunk's number in its block.
  std::int64_t size_class(bool input, int rank, int chunk) const;

  bool input_is_given(int rank) const;
  // Nothing where the output is left undefined.
  std::optional<Expected> expected(int rank, int chunk) const;

 private:
  struct Buffers {
    int input;
    int output;
    int scratch;
    int board;
    int shared;
  };

  const Schedule& schedule_;
  bool in_place_;
  int ranks_;
  int per_block_;
  int input_chunks_;
  int output_chunks_;
  int cells_ = 0;
  std::vector<Buffers> first_cell_;
};

}  // namespace ringrun::detail
