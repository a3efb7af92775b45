// The one exchange of a collective call that moves no data. It waits for all ranks and for their
// earlier collective calls on the file, compares arguments, and makes one rank's failure
// everyone's.
#pragma once

#include <array>

#include "bindings/mpi/io/file.hpp"
#include "bindings/mpi/io/file_error.hpp"

namespace ringrun::detail::mpi::io {

class Agreement {
 public:
  // `step` is a literal. Ranks that differ in it end the job, as in any mismatch of collectives.
  Agreement(File& file, const char* step) : file_(file), step_(step) {}

  template <typename Work>
  void attempt(Work work) {
    keep_failure(failure_, work);
  }
  // The same, on rank 0 alone.
  template <typename Work>
  void attempt_once(Work work) {
    if (file_.comm->rank == 0) attempt(work);
  }
  void require_same(const char* what, std::int64_t value) {
    same_.at(same_count_++) = {what, value};
  }
  // Once it is reached, the variable has the greatest value of all ranks.
  void take_greatest(std::int64_t& variable) { greatest_.at(greatest_count_++) = &variable; }
  void take_greatest(Tuning& tuning) {
    for (std::int64_t* field : tuning.fields()) take_greatest(*field);
  }

  // Collective. Gives this rank's failure, or else the lowest rank's, or else a difference.
  std::optional<MpiError> try_reach();
  void reach();

  // The shared pointer's counter, at the moment at which all ranks were in the call.
  MPI_Count counter() const { return counter_; }

 private:
  struct Argument {
    const char* what;
    std::int64_t value;
  };
  struct Ballot;

  Task vote(Ballot& ballot);
  MpiError failure_of(int rank);
  MpiError difference_in(const Argument& argument);

  File& file_;
  const char* step_;
  std::optional<MpiError> failure_;
  std::array<Argument, 2> same_{};
  std::size_t same_count_ = 0;
  std::array<std::int64_t*, 9> greatest_{};
  std::size_t greatest_count_ = 0;
  MPI_Count counter_ = 0;
};

}  // namespace ringrun::detail::mpi::io
