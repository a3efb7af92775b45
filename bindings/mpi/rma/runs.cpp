#include "bindings/mpi/rma/runs.hpp"

#include <algorithm>

namespace ringrun::detail::mpi::rma {
namespace {

template <typename Visit>
void for_each_run(const Piece& piece, Visit visit) {
  for (const Runs& runs : piece.runs) {
    for (MPI_Count repeat = 0; repeat < runs.repeats; ++repeat) {
      visit(displace(piece.base, runs.offset_bytes + repeat * runs.stride_bytes),
            static_cast<std::size_t>(runs.bytes));
    }
  }
}

}  // namespace

void RunList::take(TypeCursor& cursor, MPI_Count origin_bytes, std::size_t most_bytes,
                   std::size_t element_bytes, std::size_t budget_bytes) {
  // A run may end inside a pair such as MPI_SHORT_INT, whose rest then takes up to two more.
  constexpr std::size_t kRunsPerStep = 3;
  clear();
  while (data_bytes_ < most_bytes) {
    std::size_t wanted_bytes = element_bytes - data_bytes_ % element_bytes;
    if (wanted_bytes == element_bytes) {
      const std::size_t used_bytes = (count_ + kRunsPerStep) * sizeof(Runs) + data_bytes_;
      if (count_ + kRunsPerStep > runs_.size() || used_bytes + element_bytes > budget_bytes) return;
      wanted_bytes = std::min(most_bytes - data_bytes_,
                              (budget_bytes - used_bytes) / element_bytes * element_bytes);
    }
    Runs& runs = runs_.at(count_++) = cursor.next(static_cast<MPI_Count>(wanted_bytes));
    runs.offset_bytes += origin_bytes;
    data_bytes_ += runs.bytes * runs.repeats;
  }
}

ByteRange range_of(const Runs& runs) {
  const MPI_Count reach_bytes = (runs.repeats - 1) * runs.stride_bytes;
  return {runs.offset_bytes + std::min<MPI_Count>(reach_bytes, 0),
          runs.offset_bytes + std::max<MPI_Count>(reach_bytes, 0) + runs.bytes};
}

void Piece::gather(std::byte* packed) const {
  for_each_run(*this, [&](const std::byte* run, std::size_t run_bytes) {
    copy_data(packed, run, run_bytes);
    packed += run_bytes;
  });
}

void Piece::scatter(const std::byte* packed) const {
  for_each_run(*this, [&](std::byte* run, std::size_t run_bytes) {
    copy_data(run, packed, run_bytes);
    packed += run_bytes;
  });
}

void Piece::accumulate(const Update& update, const std::byte* operand, std::byte* previous,
                       std::byte* scratch) const {
  if (previous != nullptr) gather(previous);
  if (update.apply == nullptr) return;
  const std::size_t count = bytes / update.element_bytes;
  if (is_one_run()) return update.apply(operand, first_byte(), count);
  gather(scratch);
  update.apply(operand, scratch, count);
  scatter(scratch);
}

void compare_and_swap(std::byte* place, std::size_t bytes, const void* replacement,
                      const void* expected, void* previous) {
  std::array<std::byte, kMostComparedBytes> found;
  copy_data(found.data(), place, bytes);
  if (std::memcmp(found.data(), expected, bytes) == 0) copy_data(place, replacement, bytes);
  copy_data(previous, found.data(), bytes);
}

}  // namespace ringrun::detail::mpi::rma
