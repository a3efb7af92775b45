// A program's buffer as the bytes that a file holds, from first to last. Contiguous native data in
// host memory is used in place. Any other is staged, one piece at a time.
#pragma once

#include "bindings/mpi/io/converter.hpp"

namespace ringrun::detail::mpi::io {

class DataStream {
 public:
  DataStream(const Buffer& buffer, MPI_Datatype datatype, const Representation& representation);

  // In the file.
  MPI_Count bytes() const { return bytes_; }
  bool is_in_place() const { return !memory_ && !converter_; }
  // The buffer's bytes that have been produced or consumed, as a status counts them.
  MPI_Count memory_bytes_done() const {
    return converter_ ? converter_->converted_memory_bytes() : done_bytes_;
  }

  // For a write: the next bytes, which stay valid until the next call.
  const std::byte* produce(MPI_Count bytes);

  // For a read: room for the next bytes. consume() then says how many of them have come.
  std::byte* room_for(MPI_Count bytes);
  void consume(MPI_Count bytes);

 private:
  // Returns room for `bytes` that follows the bytes left over.
  std::byte* stage(MPI_Count bytes);

  Buffer buffer_;
  Ref<Datatype> type_;
  MPI_Count bytes_;
  MPI_Count done_bytes_ = 0;
  std::optional<BufferCursor> memory_;
  std::unique_ptr<Converter> converter_;
  std::unique_ptr<std::byte[]> staging_;
  MPI_Count staging_bytes_ = 0;
  // In the staging buffer. A piece may end within an item, which a converter cannot.
  ByteRange left_over_;
};

}  // namespace ringrun::detail::mpi::io
