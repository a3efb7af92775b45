#include "bindings/mpi/io/aggregator.hpp"

#include <cstring>

#include "base/text.hpp"
#include "bindings/mpi/datatypes/builder.hpp"
#include "bindings/mpi/io/block_io.hpp"
#include "bindings/mpi/io/range_lock.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// Reading a shorter gap costs less than another system call.
constexpr MPI_Count kSievedGapBytes = 16 * kKiB;

ByteRange hull_of_all(std::span<const Runs> ascending) {
  return {ascending.front().offset_bytes, hull_of(ascending.back()).end};
}

}  // namespace

void Aggregator::move_to(ByteRange window) {
  if (std::cmp_less(memory_.size(), window.bytes())) memory_ = Mapping::anonymous(window.bytes());
  first_offset_ = window.first;
}

Aggregator::Blocks Aggregator::memory_of(std::span<const Runs> layout, MPI_Offset end) const {
  TypeBuilder builder;
  const auto add = [&](const Runs& runs) {
    if (runs.bytes <= 0 || runs.repeats == 0) return;
    builder.add(type_of(MPI_BYTE),
                {runs.offset_bytes - first_offset_, runs.bytes, runs.repeats, runs.stride_bytes});
  };
  for (Runs runs : layout) {
    if (hull_of(runs).end <= end) {
      add(runs);
      continue;
    }
    const MPI_Count slack_bytes = end - block_of(runs, 0).end;
    runs.repeats = slack_bytes < 0 ? 0 : slack_bytes / runs.stride_bytes + 1;
    add(runs);
    const MPI_Offset cut_block = block_of(runs, runs.repeats).first;
    add({cut_block, end - cut_block, 1, 0});
    break;
  }
  Ref<Datatype> type = builder.finish();
  const Buffer buffer{memory_.data(), 1, type.get(), static_cast<std::size_t>(type->size)};
  return {std::move(type), buffer};
}

void Aggregator::store(Storage& storage, std::span<const Runs> blocks, bool may_map) {
  const std::span<const Runs> covered = coverage_.unite(blocks, 1);
  // Closes the gaps in memory. In the file they keep what they hold.
  std::byte* const packed = address_of(covered.front().offset_bytes);
  std::byte* next = packed;
  for (const Runs& runs : covered) {
    for (MPI_Count index = 0; index < runs.repeats; ++index, next += runs.bytes) {
      const std::byte* const block = address_of(block_of(runs, index).first);
      if (block != next) std::memmove(next, block, runs.bytes);
    }
  }
  const RangeLock lock(storage, hull_of_all(covered), Direction::write, false);
  write_blocks(storage, covered, packed, may_map);
}

MPI_Offset Aggregator::load(Storage& storage, std::span<const Runs> blocks, bool may_sieve) {
  const std::span<const Runs> covered = coverage_.unite(blocks, may_sieve ? kSievedGapBytes : 1);
  const RangeLock lock(storage, hull_of_all(covered), Direction::read, false);
  for (const Runs& runs : covered) {
    for (MPI_Count index = 0; index < runs.repeats; ++index) {
      const ByteRange block = block_of(runs, index);
      const MPI_Count bytes = storage.read(address_of(block.first), block);
      if (bytes < block.bytes()) return block.first + bytes;
    }
  }
  return kPastAllOffsets;
}

}  // namespace ringrun::detail::mpi::io
