// Reads or writes a buffer's data in order, in any kind of memory.
#pragma once

#include "bindings/mpi/datatypes/device_data.hpp"

namespace ringrun::detail::mpi {

// It retains the datatype. One that is made for a GPU's memory waits for the default stream.
class BufferCursor {
 public:
  explicit BufferCursor(const Buffer& buffer);

  bool is_on_gpu() const { return device_ != nullptr; }

  // `packed` is host memory. These advance.
  void pack(std::byte* packed, std::size_t bytes);
  void unpack(const std::byte* packed, std::size_t bytes);
  void skip(std::size_t bytes);
  // A GPU may not have what was unpacked before this.
  void finish() {
    if (device_ != nullptr) device_->finish();
  }

 private:
  const void* origin_;
  Ref<Datatype> type_;
  TypeCursor host_;
  std::unique_ptr<DeviceData> device_;
  std::size_t device_position_bytes_ = 0;
};

// Copies as many bytes as the smaller has, with no whole packed copy. They must not overlap.
void copy_typed(const Buffer& from, const Buffer& to);

}  // namespace ringrun::detail::mpi
