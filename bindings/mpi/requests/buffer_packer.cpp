#include "bindings/mpi/requests/buffer_packer.hpp"

#include <typeinfo>

namespace ringrun::detail::mpi {

TypeCursor& BufferPacker::cursor_at(std::size_t offset_bytes) {
  const auto position_bytes = static_cast<MPI_Count>(offset_bytes);
  if (cursor_.position_bytes() != position_bytes) cursor_.seek(position_bytes);
  return cursor_;
}

void BufferPacker::pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) {
  cursor_at(offset_bytes).pack(buffer_.origin, packed, bytes);
}

void BufferPacker::unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) {
  cursor_at(offset_bytes).unpack(packed, bytes, const_cast<void*>(buffer_.origin));
}

void BufferPacker::copy_from(MessagePacker& source, std::size_t bytes) {
  if (typeid(source) != typeid(BufferPacker)) return MessagePacker::copy_from(source, bytes);
  copy_on_host(static_cast<BufferPacker&>(source).buffer_, buffer_);
}

[[gnu::noinline]] void AnyPacker::choose(const Buffer& buffer, bool always) {
  std::unique_ptr<DeviceData> on_gpu = DeviceData::of(buffer);
  if (on_gpu == nullptr && !always && buffer.is_one_run()) return;
  new (&packers_) Packers{BufferPacker(buffer), std::move(on_gpu)};
  chosen_ = &packers_.on_host;
  if (packers_.on_gpu != nullptr) chosen_ = packers_.on_gpu.get();
}

}  // namespace ringrun::detail::mpi
