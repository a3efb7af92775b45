// A buffer that is not one run of bytes. Its data goes piece by piece between it and the frames.
#pragma once

#include <cstddef>

namespace ringrun::detail {

class MessagePacker {
 public:
  // `offset_bytes` counts in the message. It is nearly always where the last call ended.
  virtual void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) = 0;
  virtual void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) = 0;
  // Unpacks the first bytes of another buffer, for a rank's message to itself.
  virtual void copy_from(MessagePacker& source, std::size_t bytes);

 protected:
  ~MessagePacker() = default;
};

}  // namespace ringrun::detail
