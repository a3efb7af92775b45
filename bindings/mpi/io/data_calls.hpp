// Each read and write of MPI is a choice of direction, pointer, participants and form.
#pragma once

#include "bindings/mpi/io/file.hpp"

namespace ringrun::detail::mpi::io {

struct Start {
  enum class Pointer { none, individual, shared };

  Pointer pointer;
  MPI_Offset etypes = 0;  // with no pointer
};

enum class Participants { one, all };

struct DataCall {
  Direction direction;
  Participants participants;
  MPI_File handle;
  Start start;
  const void* buffer;
  MPI_Count count;
  MPI_Datatype datatype;
};

void run_blocking(const DataCall& call, MPI_Status* status);
void begin_nonblocking(const DataCall& call, MPI_Request& request);
void begin_split(const DataCall& call);
void end_split(File& file, Direction direction, MPI_Status* status);

}  // namespace ringrun::detail::mpi::io
