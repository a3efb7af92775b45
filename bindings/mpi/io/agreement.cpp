#include "bindings/mpi/io/agreement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {

// Each number is reduced to its maximum. That of a complement gives the minimum.
struct Agreement::Ballot {
  std::int64_t ranks_from_failure = 0;  // to the end of the group, from a rank that has failed
  std::int64_t counter = 0;
  std::array<std::int64_t, std::tuple_size_v<decltype(same_)>> same{}, complements{};
  std::array<std::int64_t, std::tuple_size_v<decltype(greatest_)>> greatest{};
};

Task Agreement::vote(Ballot& ballot) {
  Turn collective_turn(file_.collective_turns);
  Turn pointer_turn(file_.shared_pointer.turns());
  co_await collective_turn;
  co_await pointer_turn;
  ballot.counter = file_.shared_pointer.highest_seen();
  ringrun_comm* const comm = file_.comm->native;
  ringrun_request* reduction = nullptr;
  comm->element_name = step_;
  const ringrun_status status =
      ringrun_all_reduce(comm, &ballot, &ballot, sizeof ballot / sizeof(std::int64_t), RINGRUN_I64,
                         RINGRUN_MAX, &reduction);
  comm->element_name = nullptr;
  check(status);
  co_await completion_of(reduction);
}

std::optional<MpiError> Agreement::try_reach() {
  const Comm& comm = *file_.comm;
  Ballot ballot{.ranks_from_failure = failure_ ? comm.size - comm.rank : 0};
  for (std::size_t index = 0; index < same_count_; ++index) {
    ballot.same[index] = same_[index].value;
    ballot.complements[index] = ~same_[index].value;
  }
  for (std::size_t index = 0; index < greatest_count_; ++index) {
    ballot.greatest[index] = *greatest_[index];
  }
  run_task(vote(ballot));

  counter_ = ballot.counter;
  for (std::size_t index = 0; index < greatest_count_; ++index) {
    *greatest_[index] = ballot.greatest[index];
  }
  if (ballot.ranks_from_failure > 0) {
    return failure_of(comm.size - static_cast<int>(ballot.ranks_from_failure));
  }
  for (std::size_t index = 0; index < same_count_; ++index) {
    if (ballot.same[index] != ~ballot.complements[index]) return difference_in(same_[index]);
  }
  return std::nullopt;
}

void Agreement::reach() {
  if (const std::optional<MpiError> failure = try_reach()) throw MpiError(*failure);
}

MpiError Agreement::failure_of(int rank) {
  const Comm& comm = *file_.comm;
  struct {
    int code;
    char text[MPI_MAX_ERROR_STRING];
  } report{};
  if (rank == comm.rank) {
    report.code = failure_->error_code();
    store_text(report.text, sizeof report.text, failure_->what());
  }
  check(ringrun_broadcast(comm.native, &report, sizeof report, rank, nullptr));
  if (failure_) return *failure_;
  return {report.code,
          fmt::format("on rank {}, {}", ringrun_world_rank(comm.native, rank), report.text)};
}

MpiError Agreement::difference_in(const Argument& argument) {
  const Comm& comm = *file_.comm;
  std::vector<std::int64_t> values(comm.size);
  check(ringrun_all_gather(comm.native, &argument.value, values.data(), sizeof values[0], nullptr));
  std::map<std::int64_t, std::vector<int>> ranks_by_value;
  for (int rank = 0; rank < comm.size; ++rank) {
    ranks_by_value[values[rank]].push_back(ringrun_world_rank(comm.native, rank));
  }
  const auto [fewest, most] = std::ranges::minmax_element(
      ranks_by_value, {}, [](const auto& group) { return group.second.size(); });
  return {MPI_ERR_NOT_SAME,
          fmt::format("{} gave {} {} for {}, and {} gave {}; all must give the same",
                      format_ranks(fewest->second), argument.what, fewest->first,
                      quote_path(file_.name), format_ranks(most->second), most->first)};
}

}  // namespace ringrun::detail::mpi::io
