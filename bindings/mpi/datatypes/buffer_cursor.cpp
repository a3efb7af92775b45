#include "bindings/mpi/datatypes/buffer_cursor.hpp"

#include <algorithm>

namespace ringrun::detail::mpi {
namespace {

// Returns false if both are on the host.
[[gnu::noinline]] bool copy_with_gpu(const Buffer& from, const Buffer& to) {
  if (!from.is_on_gpu() && !to.is_on_gpu()) return false;
  const std::size_t bytes = std::min(from.bytes, to.bytes);
  BufferCursor source(from);
  BufferCursor target(to);
  if (from.is_one_run() && to.is_one_run()) {
    gpu::copy_and_wait(to.first_byte(), from.first_byte(), bytes);
  } else if (to.is_one_run() && !target.is_on_gpu()) {
    source.pack(to.first_byte(), bytes);
  } else if (from.is_one_run() && !source.is_on_gpu()) {
    target.unpack(from.first_byte(), bytes);
  } else {
    std::vector<std::byte> piece(std::min(bytes, gpu::kPieceBytes));
    for (std::size_t done = 0; done < bytes; done += piece.size()) {
      const std::size_t piece_bytes = std::min(piece.size(), bytes - done);
      source.pack(piece.data(), piece_bytes);
      target.unpack(piece.data(), piece_bytes);
    }
  }
  target.finish();
  return true;
}

}  // namespace

BufferCursor::BufferCursor(const Buffer& buffer)
    : origin_(buffer.origin),
      type_(*buffer.type),
      host_(*buffer.type, static_cast<MPI_Count>(buffer.count)) {
  if (const gpu::Allocation allocation = buffer.allocation()) [[unlikely]] {
    default_stream_of(*allocation.context).wait();
    device_ = std::make_unique<DeviceData>(buffer, allocation, 0, buffer.bytes, gpu::Event());
  }
}

void BufferCursor::pack(std::byte* packed, std::size_t bytes) {
  if (device_ == nullptr) return host_.pack(origin_, packed, bytes);
  device_->pack(device_position_bytes_, packed, bytes);
  device_position_bytes_ += bytes;
}

void BufferCursor::unpack(const std::byte* packed, std::size_t bytes) {
  if (device_ == nullptr) return host_.unpack(packed, bytes, displace(origin_, 0));
  device_->unpack(device_position_bytes_, packed, bytes);
  device_position_bytes_ += bytes;
}

void BufferCursor::skip(std::size_t bytes) {
  if (device_ == nullptr) return host_.seek(host_.position_bytes() + MPI_Count(bytes));
  device_position_bytes_ += bytes;
}

void Buffer::pack_into(std::byte* packed) const {
  if (gpu::may_have_driver() && copy_with_gpu(*this, raw_bytes(packed, bytes))) return;
  pack(origin, *type, packed, bytes);
}

void Buffer::unpack_from(const std::byte* packed, std::size_t packed_bytes) const {
  if (gpu::may_have_driver() && copy_with_gpu(raw_bytes(packed, packed_bytes), *this)) return;
  unpack(packed, packed_bytes, displace(origin, 0), *type);
}

void copy_typed(const Buffer& from, const Buffer& to) {
  if (gpu::may_have_driver() && copy_with_gpu(from, to)) return;
  copy_on_host(from, to);
}

}  // namespace ringrun::detail::mpi
