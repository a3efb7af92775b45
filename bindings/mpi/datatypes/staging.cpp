#include "bindings/mpi/datatypes/staging.hpp"

#include <algorithm>

namespace ringrun::detail::mpi {
namespace {

bool all_runs(std::span<const Buffer> buffers) {
  return std::ranges::all_of(buffers, &Buffer::is_one_run);
}

// Describes the buffers without copying. Offsets start at the lowest, as the origin may be
// MPI_BOTTOM.
RankBlocks blocks_in_place(std::span<const Buffer> buffers) {
  RankBlocks blocks;
  for (const Buffer& buffer : buffers) {
    if (buffer.bytes > 0 && (blocks.base == nullptr || buffer.first_byte() < blocks.base)) {
      blocks.base = buffer.first_byte();
    }
  }
  blocks.bytes.reserve(buffers.size());
  blocks.offsets.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    blocks.bytes.push_back(buffer.bytes);
    blocks.offsets.push_back(buffer.bytes > 0 ? buffer.first_byte() - blocks.base : 0);
  }
  return blocks;
}

}  // namespace

Datatype& stand_in_for_null_type(MPI_Count count) {
  if (count != 0) fail_handle(Kind::datatype);
  warn_once(
      "null datatype",
      "MPI_DATATYPE_NULL was given with a count of 0; MPI requires a real datatype there too");
  return type_of(MPI_BYTE);
}

void PackStaging::DeleteState::operator()(State* state) const { delete state; }

PackStaging::State& PackStaging::state() {
  if (state_ == nullptr) state_.reset(new State);
  return *state_;
}

std::byte* PackStaging::allocate(std::size_t bytes) {
  state().copied_bytes += bytes;
  return state().copies.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
}

RankBlocks PackStaging::allocate_blocks(std::span<const Buffer> buffers) {
  RankBlocks blocks;
  MPI_Count total_bytes = 0;
  for (const Buffer& buffer : buffers) {
    blocks.bytes.push_back(buffer.bytes);
    blocks.offsets.push_back(total_bytes);
    total_bytes = checked_sum(total_bytes, static_cast<MPI_Count>(buffer.bytes));
  }
  blocks.base = allocate(total_bytes);
  return blocks;
}

const std::byte* PackStaging::packed_copy(const Buffer& buffer) {
  std::byte* packed = allocate(buffer.bytes);
  buffer.pack_into(packed);
  return packed;
}

std::byte* PackStaging::staged_output(const Buffer& buffer) {
  std::byte* packed = allocate(buffer.bytes);
  state().outputs.push_back({packed, buffer, Ref(*buffer.type)});
  return packed;
}

RankBlocks PackStaging::packed_copy(std::span<const Buffer> buffers) {
  RankBlocks blocks = allocate_blocks(buffers);
  for (std::size_t rank = 0; rank < buffers.size(); ++rank) {
    buffers[rank].pack_into(blocks.base + blocks.offsets[rank]);
  }
  return blocks;
}

RankBlocks PackStaging::input(std::span<const Buffer> buffers) {
  return all_runs(buffers) ? blocks_in_place(buffers) : packed_copy(buffers);
}

RankBlocks PackStaging::output(std::span<const Buffer> buffers) {
  return all_runs(buffers) ? blocks_in_place(buffers) : staged_output(buffers);
}

RankBlocks PackStaging::staged_output(std::span<const Buffer> buffers) {
  RankBlocks blocks = allocate_blocks(buffers);
  for (std::size_t rank = 0; rank < buffers.size(); ++rank) {
    const Buffer& buffer = buffers[rank];
    state().outputs.push_back({blocks.base + blocks.offsets[rank], buffer, Ref(*buffer.type)});
  }
  return blocks;
}

void PackStaging::hold(std::shared_ptr<const void> object) {
  state().held.push_back(std::move(object));
}

void PackStaging::unpack_outputs(std::size_t bytes) {
  for (const Output& output : state_->outputs) {
    const std::size_t taken = std::min(bytes, output.buffer.bytes);
    output.buffer.unpack_from(output.packed, taken);
    bytes -= taken;
  }
  state_.reset();
}

}  // namespace ringrun::detail::mpi
