// A collective's buffers as the program gave them. They are checked only at the ranks where they
// matter.
#pragma once

#include <vector>

#include "bindings/mpi/datatypes/staging.hpp"

namespace ringrun::detail::mpi {

struct UncheckedBuffer {
  const void* origin;
  MPI_Count count;
  MPI_Datatype type;

  bool in_place() const { return origin == MPI_IN_PLACE; }
  Buffer checked() const { return buffer_of(origin, count, type); }
};

// A block for each rank or neighbor.
class UncheckedBlocks {
 public:
  // Each block is the whole of `buffer`.
  static UncheckedBlocks repeated(const UncheckedBuffer& buffer) {
    return {Layout::repeated, buffer};
  }
  static UncheckedBlocks consecutive(const UncheckedBuffer& first) {
    return {Layout::consecutive, first};
  }
  // Of a v form.
  UncheckedBlocks(const void* origin, CountArray counts, CountArray displacements,
                  MPI_Datatype type)
      : layout_(Layout::displaced),
        first_{origin, 0, type},
        counts_(counts),
        displacements_(displacements) {}
  // Of a w form, whose displacements are in bytes.
  UncheckedBlocks(const void* origin, CountArray counts, CountArray displacements,
                  const MPI_Datatype* types)
      : layout_(Layout::typed),
        first_{origin, 0, MPI_DATATYPE_NULL},
        counts_(counts),
        displacements_(displacements),
        types_(types) {}

  bool in_place() const { return first_.in_place(); }
  Buffer checked(int block) const;
  std::vector<Buffer> all_checked(int blocks) const;

 private:
  enum class Layout { repeated, consecutive, displaced, typed };

  UncheckedBlocks(Layout layout, const UncheckedBuffer& first) : layout_(layout), first_(first) {}

  Layout layout_;
  UncheckedBuffer first_;
  CountArray counts_ = static_cast<const int*>(nullptr);
  CountArray displacements_ = static_cast<const int*>(nullptr);
  const MPI_Datatype* types_ = nullptr;
};

// Cuts a buffer into blocks that follow each other.
std::vector<Buffer> consecutive_blocks(const void* origin, CountArray counts, MPI_Datatype type,
                                       int blocks);

[[noreturn]] void fail_own_block(std::size_t sent_bytes, std::size_t received_bytes);

inline void check_own_block(const Buffer& sent, const Buffer& received) {
  if (sent.bytes != received.bytes) [[unlikely]] {
    fail_own_block(sent.bytes, received.bytes);
  }
}

}  // namespace ringrun::detail::mpi
