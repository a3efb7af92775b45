#include "bindings/mpi/io/access.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "bindings/mpi/io/block_io.hpp"
#include "bindings/mpi/io/file_error.hpp"
#include "bindings/mpi/io/range_lock.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// These bound the memory of an independent access.
constexpr MPI_Count kMostStagedBytes = 4 * kMiB;
constexpr std::size_t kMostRunsPerPiece = 16 * kKiB;

}  // namespace

Access::Access(Storage& target, std::shared_ptr<const Settings> current, Direction way,
               const Buffer& buffer, MPI_Datatype datatype)
    : storage(target),
      settings(std::move(current)),
      direction(way),
      data(buffer, datatype, settings->view.representation()),
      bytes(data.bytes()) {
  const View& view = settings->view;
  if (view.is_empty() && bytes > 0) {
    if (direction == Direction::write) {
      fail(MPI_ERR_IO, fmt::format("the view of {} has no room for data: its filetype is empty",
                                   quote_path(storage.path())));
    }
    bytes = 0;
  }
  if (bytes % view.etype_bytes() != 0) {
    warn_once(
        "part of an etype",
        fmt::format("{} was given {} bytes for {}, but MPI requires whole etypes, of {} bytes",
                    CallName::current(), bytes, quote_path(storage.path()), view.etype_bytes()));
  }
}

void Access::place(MPI_Count first_position) {
  position = first_position;
  hull = settings->view.hull(position, bytes);
}

void Access::transfer_alone() {
  if (remaining_bytes() == 0) return;
  const RangeLock lock(storage, hull, direction, settings->is_atomic);
  ViewCursor cursor = remaining_offsets();
  const MPI_Count most_bytes = data.is_in_place() ? bytes : kMostStagedBytes;
  std::vector<Runs> layout;
  bool has_more = true;
  while (has_more && remaining_bytes() > 0) {
    const Runs first = cursor.next(kPastAllOffsets, most_bytes);
    MPI_Count piece_bytes = first.bytes * first.repeats;
    const auto is_full = [&] { return piece_bytes == std::min(most_bytes, remaining_bytes()); };
    if (is_full()) {
      has_more = transfer_piece({&first, 1}, piece_bytes);
      continue;
    }
    layout.assign(1, first);
    while (!is_full() && layout.size() < kMostRunsPerPiece) {
      const Runs& runs =
          layout.emplace_back(cursor.next(kPastAllOffsets, most_bytes - piece_bytes));
      piece_bytes += runs.bytes * runs.repeats;
    }
    has_more = transfer_piece(layout, piece_bytes);
  }
}

bool Access::transfer_piece(std::span<const Runs> layout, MPI_Count piece_bytes) {
  const Tuning& tuning = settings->tuning;
  MPI_Count moved_bytes = piece_bytes;
  if (direction == Direction::write) {
    write_blocks(storage, layout, data.produce(piece_bytes), tuning.map_writes != kDisabled);
  } else {
    moved_bytes =
        read_blocks(storage, layout, data.room_for(piece_bytes), tuning.sieve_reads != kDisabled);
    data.consume(moved_bytes);
  }
  done_bytes += moved_bytes;
  return moved_bytes == piece_bytes;
}

}  // namespace ringrun::detail::mpi::io
