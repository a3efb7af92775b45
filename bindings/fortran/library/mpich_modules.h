// The procedures and data that MPICH has inside its modules. See predefined.h.
#pragma once

#include "bindings/fortran/library/abi.h"

static int handles_are_equal(const MPI_Fint* left, const MPI_Fint* right) {
  return *left == *right;
}

static int handles_differ(const MPI_Fint* left, const MPI_Fint* right) { return *left != *right; }

// The mpi module has a procedure behind MPI_SIZEOF for each type.
#define DEFINE_SIZEOF(bytes)                                                               \
  static void store_size_##bytes(const void* variable, MPI_Fint* size, MPI_Fint* ierror) { \
    (void)variable;                                                                        \
    *size = (bytes);                                                                       \
    *ierror = MPI_SUCCESS;                                                                 \
  }

DEFINE_SIZEOF(1)
DEFINE_SIZEOF(2)
DEFINE_SIZEOF(4)
DEFINE_SIZEOF(8)
DEFINE_SIZEOF(16)

// gfortran's description of a derived type. A program uses it to put a handle in a CLASS(*).
typedef struct {
  int hash_of_name;
  size_t bytes;
  const void* parent;
  const void* initial_value;
  Procedure* copy;
  Procedure* finalize;
  Procedure* deallocate;
} TypeTable;

static void copy_handle(const MPI_Fint* from, MPI_Fint* to) { *to = *from; }
static void copy_status(const MPI_Status* from, MPI_Status* to) { *to = *from; }
