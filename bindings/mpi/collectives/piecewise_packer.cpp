#include "bindings/mpi/collectives/piecewise_packer.hpp"

#include <algorithm>

#include "bindings/mpi/datatypes/device_data.hpp"

namespace ringrun::detail::mpi {
namespace {

// In the kernel's half of the address space, where no buffer of a program is.
constexpr std::uintptr_t kFirstStandIn = std::uintptr_t{3} << 62;

std::size_t offset_of_stand_in(const std::byte* address) {
  return number_of(address) - kFirstStandIn;
}

TypeCursor cursor_in(const Buffer& buffer, std::size_t packed_bytes) {
  TypeCursor cursor(*buffer.type, static_cast<MPI_Count>(buffer.count));
  cursor.seek(static_cast<MPI_Count>(packed_bytes));
  return cursor;
}

}  // namespace

RankBlocks PiecewisePacker::add(std::span<const Buffer> buffers, bool is_output) {
  const std::size_t first_bytes = total_bytes_;
  RankBlocks added{.base = reinterpret_cast<std::byte*>(kFirstStandIn + first_bytes)};
  for (const Buffer& buffer : buffers) {
    added.bytes.push_back(buffer.bytes);
    added.offsets.push_back(static_cast<std::ptrdiff_t>(total_bytes_ - first_bytes));
    const gpu::Allocation allocation = buffer.allocation();
    if (allocation) default_stream_of(*allocation.context).wait();
    if (buffer.bytes > 0)
      blocks_.push_back({total_bytes_, buffer, Ref(*buffer.type), is_output, allocation});
    total_bytes_ += buffer.bytes;
    if (total_bytes_ > ~kFirstStandIn) fail_overflow();
  }
  return added;
}

// The end counts too, since an empty block may lie there.
bool PiecewisePacker::is_stand_in(const std::byte* address) const noexcept {
  return offset_of_stand_in(address) <= total_bytes_;
}

const PiecewisePacker::Block& PiecewisePacker::block_at(std::size_t offset_bytes) const {
  return *std::prev(std::ranges::upper_bound(blocks_, offset_bytes, {}, &Block::start_bytes));
}

void PiecewisePacker::pack(const std::byte* stand_in, std::byte* packed, std::size_t bytes) const {
  const std::size_t offset_bytes = offset_of_stand_in(stand_in);
  const Block& block = block_at(offset_bytes);
  if (block.allocation) {
    // No further than it was asked, since the engine may yet write there.
    return DeviceData(block.buffer, block.allocation, offset_bytes - block.start_bytes, bytes, {})
        .pack(0, packed, bytes);
  }
  cursor_in(block.buffer, offset_bytes - block.start_bytes)
      .pack(block.buffer.origin, packed, bytes);
}

void PiecewisePacker::unpack(const std::byte* packed, std::byte* stand_in,
                             std::size_t bytes) const {
  const std::size_t offset_bytes = offset_of_stand_in(stand_in);
  const Block& block = block_at(offset_bytes);
  if (!block.is_output) return;
  if (block.allocation) {
    DeviceData tile(block.buffer, block.allocation, offset_bytes - block.start_bytes, bytes, {});
    tile.unpack(0, packed, bytes);
    return tile.finish();
  }
  cursor_in(block.buffer, offset_bytes - block.start_bytes)
      .unpack(packed, bytes, const_cast<void*>(block.buffer.origin));
}

}  // namespace ringrun::detail::mpi
