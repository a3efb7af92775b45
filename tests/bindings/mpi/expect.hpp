// For programs that check themselves on every rank.
#pragma once

#include <mpi.h>

#include <cstdio>

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)

inline const auto world = MPI_COMM_WORLD;
inline int rank = 0;
inline int size = 0;

inline void expect(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: on rank %d, expected %s\n", file, line, rank, condition);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

inline int next_rank() { return (rank + 1) % size; }
inline int previous_rank() { return (rank + size - 1) % size; }

inline int rank_in(MPI_Comm comm) {
  int own = 0;
  MPI_Comm_rank(comm, &own);
  return own;
}

inline int size_of(MPI_Comm comm) {
  int count = 0;
  MPI_Comm_size(comm, &count);
  return count;
}

inline int class_of(int code) {
  int error_class = 0;
  MPI_Error_class(code, &error_class);
  return error_class;
}

inline int count_in(const MPI_Status& status, MPI_Datatype type) {
  int count = 0;
  MPI_Get_count(&status, type, &count);
  return count;
}

inline MPI_Datatype every_other_int(int count) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

// Each runs its cases on MPI_COMM_WORLD.
void check_messages();
void check_threads();
void check_datatypes();
void check_communicators();
void check_errors();
