// Packs a buffer straight into the frames of a message, and unpacks it straight out of them.
#pragma once

#include "bindings/mpi/datatypes/device_data.hpp"
#include "transport/messaging/message_packer.hpp"

namespace ringrun::detail::mpi {

// For host memory. It does not retain the datatype.
class BufferPacker final : public MessagePacker {
 public:
  explicit BufferPacker(const Buffer& buffer)
      : buffer_(buffer), cursor_(*buffer.type, static_cast<MPI_Count>(buffer.count)) {}

  void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) override;
  void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) override;
  void copy_from(MessagePacker& source, std::size_t bytes) override;

 private:
  TypeCursor& cursor_at(std::size_t offset_bytes);

  Buffer buffer_;
  TypeCursor cursor_;
};

// Whichever packer a buffer needs, if any. It does not retain the datatype.
class AnyPacker {
 public:
  // Whether it is worth making one.
  static bool may_be_needed(const Buffer& buffer) {
    return !buffer.is_one_run() || gpu::may_have_driver();
  }

  // With `always`, contiguous host memory gets a packer too.
  explicit AnyPacker(const Buffer& buffer, bool always = false) {
    if (always || may_be_needed(buffer)) [[unlikely]] {
      choose(buffer, always);
    }
  }
  AnyPacker(const AnyPacker&) = delete;
  AnyPacker& operator=(const AnyPacker&) = delete;
  ~AnyPacker() {
    if (chosen_ != nullptr) [[unlikely]] {
      std::destroy_at(&packers_);
    }
  }

  MessagePacker* get() const { return chosen_; }

 private:
  struct Packers {
    BufferPacker on_host;
    std::unique_ptr<DeviceData> on_gpu;
  };

  void choose(const Buffer& buffer, bool always);

  MessagePacker* chosen_ = nullptr;
  // Alive only if one is chosen, so that the usual buffer pays for a single test.
  union {
    Packers packers_;
  };
};

}  // namespace ringrun::detail::mpi
