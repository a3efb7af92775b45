// Packs a buffer straight into the frames of a message, and unpacks it straight out of them.
#pragma once

#include "bindings/mpi/datatypes/cursor.hpp"
#include "transport/messaging/message_packer.hpp"

namespace ringrun::detail::mpi {

// It does not retain the datatype.
class BufferPacker final : public MessagePacker {
 public:
  explicit BufferPacker(const Buffer& buffer)
      : buffer_(buffer), cursor_(*buffer.type, static_cast<MPI_Count>(buffer.count)) {}

  const Buffer& buffer() const { return buffer_; }

  void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) override;
  void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) override;
  void copy_from(MessagePacker& source, std::size_t bytes) override;

 private:
  TypeCursor& cursor_at(std::size_t offset_bytes);

  Buffer buffer_;
  TypeCursor cursor_;
};

}  // namespace ringrun::detail::mpi
