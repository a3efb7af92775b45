// MPI's reads and writes, by name.
#include "bindings/mpi/io/api.hpp"
#include "bindings/mpi/io/data_calls.hpp"

namespace ringrun::detail::mpi {
namespace {

using enum io::Participants;

constexpr io::Direction kRead = io::Direction::read;
constexpr io::Direction kWrite = io::Direction::write;
constexpr io::Start kOwnPointer{io::Start::Pointer::individual};
constexpr io::Start kSharedPointer{io::Start::Pointer::shared};

io::Start at_offset(MPI_Offset etypes) { return {io::Start::Pointer::none, etypes}; }

}  // namespace

// Explicit offsets

void api::File_read_at(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count,
                       MPI_Datatype type, MPI_Status* status) {
  io::run_blocking({kRead, one, fh, at_offset(offset), buf, count, type}, status);
}
void api::File_iread_at(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count,
                        MPI_Datatype type, MPI_Request& request) {
  io::begin_nonblocking({kRead, one, fh, at_offset(offset), buf, count, type}, request);
}
void api::File_read_at_all(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count,
                           MPI_Datatype type, MPI_Status* status) {
  io::run_blocking({kRead, all, fh, at_offset(offset), buf, count, type}, status);
}
void api::File_iread_at_all(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count,
                            MPI_Datatype type, MPI_Request& request) {
  io::begin_nonblocking({kRead, all, fh, at_offset(offset), buf, count, type}, request);
}
void api::File_read_at_all_begin(MPI_File fh, MPI_Offset offset, void* buf, MPI_Count count,
                                 MPI_Datatype type) {
  io::begin_split({kRead, all, fh, at_offset(offset), buf, count, type});
}
void api::File_read_at_all_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  io::end_split(io::file_of(fh), kRead, status);
}

void api::File_write_at(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count,
                        MPI_Datatype type, MPI_Status* status) {
  io::run_blocking({kWrite, one, fh, at_offset(offset), buf, count, type}, status);
}
void api::File_iwrite_at(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count,
                         MPI_Datatype type, MPI_Request& request) {
  io::begin_nonblocking({kWrite, one, fh, at_offset(offset), buf, count, type}, request);
}
void api::File_write_at_all(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count,
                            MPI_Datatype type, MPI_Status* status) {
  io::run_blocking({kWrite, all, fh, at_offset(offset), buf, count, type}, status);
}
void api::File_iwrite_at_all(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count,
                             MPI_Datatype type, MPI_Request& request) {
  io::begin_nonblocking({kWrite, all, fh, at_offset(offset), buf, count, type}, request);
}
void api::File_write_at_all_begin(MPI_File fh, MPI_Offset offset, const void* buf, MPI_Count count,
                                  MPI_Datatype type) {
  io::begin_split({kWrite, all, fh, at_offset(offset), buf, count, type});
}
void api::File_write_at_all_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  io::end_split(io::file_of(fh), kWrite, status);
}

// Individual pointers

void api::File_read(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                    MPI_Status* status) {
  io::run_blocking({kRead, one, fh, kOwnPointer, buf, count, type}, status);
}
void api::File_iread(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                     MPI_Request& request) {
  io::begin_nonblocking({kRead, one, fh, kOwnPointer, buf, count, type}, request);
}
void api::File_read_all(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                        MPI_Status* status) {
  io::run_blocking({kRead, all, fh, kOwnPointer, buf, count, type}, status);
}
void api::File_iread_all(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                         MPI_Request& request) {
  io::begin_nonblocking({kRead, all, fh, kOwnPointer, buf, count, type}, request);
}
void api::File_read_all_begin(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type) {
  io::begin_split({kRead, all, fh, kOwnPointer, buf, count, type});
}
void api::File_read_all_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  io::end_split(io::file_of(fh), kRead, status);
}

void api::File_write(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                     MPI_Status* status) {
  io::run_blocking({kWrite, one, fh, kOwnPointer, buf, count, type}, status);
}
void api::File_iwrite(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                      MPI_Request& request) {
  io::begin_nonblocking({kWrite, one, fh, kOwnPointer, buf, count, type}, request);
}
void api::File_write_all(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                         MPI_Status* status) {
  io::run_blocking({kWrite, all, fh, kOwnPointer, buf, count, type}, status);
}
void api::File_iwrite_all(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                          MPI_Request& request) {
  io::begin_nonblocking({kWrite, all, fh, kOwnPointer, buf, count, type}, request);
}
void api::File_write_all_begin(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type) {
  io::begin_split({kWrite, all, fh, kOwnPointer, buf, count, type});
}
void api::File_write_all_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  io::end_split(io::file_of(fh), kWrite, status);
}

// The shared pointer

void api::File_read_shared(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                           MPI_Status* status) {
  io::run_blocking({kRead, one, fh, kSharedPointer, buf, count, type}, status);
}
void api::File_iread_shared(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                            MPI_Request& request) {
  io::begin_nonblocking({kRead, one, fh, kSharedPointer, buf, count, type}, request);
}
void api::File_read_ordered(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type,
                            MPI_Status* status) {
  io::run_blocking({kRead, all, fh, kSharedPointer, buf, count, type}, status);
}
void api::File_read_ordered_begin(MPI_File fh, void* buf, MPI_Count count, MPI_Datatype type) {
  io::begin_split({kRead, all, fh, kSharedPointer, buf, count, type});
}
void api::File_read_ordered_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  io::end_split(io::file_of(fh), kRead, status);
}

void api::File_write_shared(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                            MPI_Status* status) {
  io::run_blocking({kWrite, one, fh, kSharedPointer, buf, count, type}, status);
}
void api::File_iwrite_shared(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                             MPI_Request& request) {
  io::begin_nonblocking({kWrite, one, fh, kSharedPointer, buf, count, type}, request);
}
void api::File_write_ordered(MPI_File fh, const void* buf, MPI_Count count, MPI_Datatype type,
                             MPI_Status* status) {
  io::run_blocking({kWrite, all, fh, kSharedPointer, buf, count, type}, status);
}
void api::File_write_ordered_begin(MPI_File fh, const void* buf, MPI_Count count,
                                   MPI_Datatype type) {
  io::begin_split({kWrite, all, fh, kSharedPointer, buf, count, type});
}
void api::File_write_ordered_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  io::end_split(io::file_of(fh), kWrite, status);
}

}  // namespace ringrun::detail::mpi
