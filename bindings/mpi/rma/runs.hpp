// A piece of a target's datatype as a list of runs. The origin walks the type, so that a target
// needs no description of it, and keeps no state between the pieces of an operation.
#pragma once

#include <array>
#include <cstring>
#include <span>

#include "base/copy.hpp"
#include "bindings/mpi/datatypes/cursor.hpp"
#include "bindings/mpi/rma/update.hpp"

namespace ringrun::detail::mpi::rma {

// A word moves in one store, since a program may poll it. memcpy may store the same bytes twice.
[[gnu::always_inline]] inline void copy_data(void* to, const void* from, std::size_t bytes) {
  if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    copy_payload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  }
}

class RunList {
 public:
  // Takes the next whole elements, at most `most_bytes`. The list and the data together are no
  // longer than `budget_bytes`, which is 1 KiB or more. `origin_bytes` is added to every offset.
  void take(TypeCursor& cursor, MPI_Count origin_bytes, std::size_t most_bytes,
            std::size_t element_bytes, std::size_t budget_bytes);
  void clear() { count_ = data_bytes_ = 0; }

  std::span<const Runs> runs() const { return {runs_.data(), count_}; }
  std::size_t data_bytes() const { return data_bytes_; }

 private:
  std::array<Runs, 256> runs_;
  std::size_t count_ = 0;
  std::size_t data_bytes_ = 0;
};

// The bytes from the lowest that the runs touch to just past the highest.
struct ByteRange {
  MPI_Count first;
  MPI_Count end;
};
ByteRange range_of(const Runs& runs);

// Some of a member's memory. `base` is null in a dynamic window, whose offsets are addresses.
struct Piece {
  std::byte* base;
  std::span<const Runs> runs;
  std::size_t bytes;

  bool is_one_run() const { return runs.size() == 1 && runs[0].repeats == 1; }
  std::byte* first_byte() const { return displace(base, runs[0].offset_bytes); }

  void gather(std::byte* packed) const;
  void scatter(const std::byte* packed) const;
  // `previous` gets the contents from before, unless it is null. `scratch` holds a packed copy if
  // there are several runs. The caller holds the UpdateLock.
  void accumulate(const Update& update, const std::byte* operand, std::byte* previous,
                  std::byte* scratch) const;
};

// The caller holds the UpdateLock. `previous` may be either operand.
void compare_and_swap(std::byte* place, std::size_t bytes, const void* replacement,
                      const void* expected, void* previous);
inline constexpr std::size_t kMostComparedBytes = 16;

}  // namespace ringrun::detail::mpi::rma
