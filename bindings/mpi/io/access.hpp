// One read or write of one rank.
#pragma once

#include "bindings/mpi/io/data_stream.hpp"
#include "bindings/mpi/io/storage.hpp"
#include "bindings/mpi/io/tuning.hpp"
#include "bindings/mpi/io/view.hpp"

namespace ringrun::detail::mpi::io {

// What collective calls set. An access keeps the settings that it began with.
struct Settings {
  View view;
  Tuning tuning;
  bool is_atomic = false;
};

struct Access {
  Access(Storage& target, std::shared_ptr<const Settings> current, Direction way,
         const Buffer& buffer, MPI_Datatype datatype);

  // Says where in the view it starts.
  void place(MPI_Count first_position);
  MPI_Count remaining_bytes() const { return bytes - done_bytes; }
  ViewCursor remaining_offsets() const {
    return {settings->view, position + done_bytes, remaining_bytes()};
  }
  // Transfers what remains, with no help from other ranks. It blocks on the disk.
  void transfer_alone();

  Storage& storage;
  const std::shared_ptr<const Settings> settings;
  const Direction direction;
  DataStream data;
  MPI_Count bytes;  // in the file
  MPI_Count position = 0;
  ByteRange hull;
  MPI_Count done_bytes = 0;

 private:
  // Returns whether all of it was transferred.
  bool transfer_piece(std::span<const Runs> layout, MPI_Count piece_bytes);
};

}  // namespace ringrun::detail::mpi::io
