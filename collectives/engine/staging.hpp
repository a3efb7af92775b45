// Copies around an imported schedule that cannot take a call's buffers as they are: it may be right
// only in place or only out of place, overwrite its input, or need blocks of whole chunks.
#pragma once

#include "collectives/engine/planner.hpp"

namespace ringrun::detail {

class Staging {
 public:
  // Returns the call with the buffers that the plan is to run on.
  Call copy_in(const Call& call, const Choice& choice, int rank, int ranks);
  void copy_out(const Call& call, int rank, int ranks);

 private:
  Mapping space_;
  const std::byte* result_ = nullptr;  // null if it is in the call's output already
  std::size_t stride_bytes_ = 0;
};

}  // namespace ringrun::detail
