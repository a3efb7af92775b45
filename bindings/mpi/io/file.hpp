// An open file.
#pragma once

#include "bindings/mpi/io/shared_pointer.hpp"
#include "bindings/mpi/io/two_phase.hpp"

namespace ringrun::detail::mpi::io {

inline constexpr std::string_view kAssertedMemoryKindsKey = "mpi_assert_memory_alloc_kinds";

struct File : ObjectWithErrorHandler<Kind::file> {
  // `own_comm` is a private duplicate.
  File(Ref<Comm> own_comm, std::string given_name, std::string path, int mode);

  MPI_File handle() { return handle_of<MPI_File>(*this); }
  bool has_mode(int flag) const { return (amode & flag) != 0; }
  void check_allows(Direction direction) const;
  // Fails for a file that was opened with MPI_MODE_SEQUENTIAL.
  void check_seekable() const;

  std::shared_ptr<const Settings> settings() const;
  void set(Settings changed);

  // Blocks until the non-blocking operations have ended.
  void await_operations();
  // The error, for this file's handler even if the file has been closed by then.
  MpiError own_error(const std::exception& error);

  const Ref<Comm> comm;
  const std::string name;  // as the program gave it
  const int amode;
  const Placement placement;
  bool is_open = false;
  std::string path_to_delete;  // at the close. It is absolute, since the program may move on
  std::string asserted_memory_kinds;

  Storage storage;
  DiskThread disk_thread;
  std::atomic<MPI_Count> position = 0;  // the individual pointer
  SharedPointer shared_pointer;
  // Each collective call makes several on `comm`, so they must not overlap.
  Turns collective_turns;
  TwoPhase two_phase;
  int operations = 0;  // non-blocking ones under way. Under the engine's lock

  // A split collective, between its two calls.
  std::unique_ptr<Request> split_request;
  Direction split_direction = Direction::read;

 private:
  Wait describe_operations() const;

  mutable std::mutex mutex_;
  std::shared_ptr<const Settings> settings_;
};

// Fails unless it is open.
File& file_of(MPI_File handle);

}  // namespace ringrun::detail::mpi::io
