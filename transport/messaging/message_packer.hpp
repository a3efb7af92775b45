// A buffer that is not one run of host memory. Its data goes piece by piece between it and the
// frames.
#pragma once

#include <cstddef>
#include <string>

namespace ringrun::detail {

class Link;

class MessagePacker {
 public:
  // `offset_bytes` counts in the message. It is nearly always where the last call ended.
  virtual void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) = 0;
  virtual void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) = 0;
  // Unpacks the first bytes of another buffer, for a rank's message to itself.
  virtual void copy_from(MessagePacker& source, std::size_t bytes);

  // The rest is for a buffer on a GPU.

  // False while the program's earlier work there has not ended. pack() and finish() would wait for
  // that, and so would unpack() beyond the bytes of an eager message.
  virtual bool is_ready() { return true; }
  // What the last is_ready() found in the way, if anything.
  virtual std::string describe_delay() const { return {}; }
  // The buffer's address, if it is ready and this link's device can use it in place until finish().
  virtual std::byte* address_for(Link& /*link*/, bool /*is_written*/) { return nullptr; }
  // Afterwards the buffer has all that was unpacked, and nothing reads it. An eager send, which
  // packs every byte, needs no such call.
  virtual void finish() {}

 protected:
  ~MessagePacker() = default;
};

}  // namespace ringrun::detail
