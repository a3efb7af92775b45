// Converts a buffer to or from a file's representation, from its start, a piece at a time.
#pragma once

#include <map>

#include "base/mapping.hpp"
#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "bindings/mpi/io/byte_range.hpp"
#include "bindings/mpi/io/representation.hpp"

namespace ringrun::detail::mpi::io {

// Walks over the numbers of a buffer, without their addresses.
class ItemCursor {
 public:
  explicit ItemCursor(const Buffer& buffer)
      : levels_{{buffer.type->signature_unit, static_cast<MPI_Count>(buffer.bytes)}} {}

  // The type of the next items, and how many of them follow in a row. Not for use at the end.
  std::pair<Datatype*, MPI_Count> peek();
  void advance(MPI_Count items) { levels_.back().left_bytes -= items * levels_.back().unit->size; }

 private:
  struct Level {
    const Datatype* unit;
    MPI_Count left_bytes;
    std::size_t next_member = 0;
  };

  std::vector<Level> levels_;
};

class Converter {
 public:
  // `datatype` is the buffer's, for a program's conversion functions.
  Converter(const Buffer& buffer, MPI_Datatype datatype, const Representation& representation);

  // Of the whole buffer.
  MPI_Count file_bytes() const { return file_bytes_; }
  MPI_Count largest_item_bytes() const { return largest_item_bytes_; }
  MPI_Count converted_memory_bytes() const { return memory_bytes_; }

  // Converts the whole items that fit in `bytes` of the file, and returns their bytes there.
  MPI_Count convert(Direction direction, std::byte* stored, MPI_Count bytes);

 private:
  MPI_Count item_bytes(MPI_Datatype basic);
  void convert_items(Direction direction, Datatype& basic, MPI_Count items, std::byte* stored);
  void call_program(Direction direction, std::byte* stored);
  std::byte* host_origin();
  void mirror(Direction direction);

  Buffer buffer_;
  MPI_Datatype datatype_;
  const Representation& representation_;
  ItemCursor items_;
  BufferCursor memory_;
  std::map<MPI_Datatype, MPI_Count> item_bytes_;
  MPI_Count largest_item_bytes_ = 0;
  MPI_Count file_bytes_ = 0;
  MPI_Count memory_bytes_ = 0;
  MPI_Count items_given_ = 0;  // to the program's function
  MPI_Count items_due_ = 0;    // for its next call
  std::vector<std::byte> packed_;
  // What a program's functions see of a buffer on a GPU, and how much of that is up to date.
  Mapping mirror_;
  MPI_Count mirrored_bytes_ = 0;
};

}  // namespace ringrun::detail::mpi::io
