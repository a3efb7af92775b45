// The MPI functions that take callbacks, in forms that take Fortran's. All three interfaces call a
// callback in the same way, since a handle of mpi_f08 is laid out as an INTEGER.
#pragma once

#include "bindings/fortran/library/abi.h"

int op_create(Procedure* function, int commute, MPI_Op* op);
int op_create_c(Procedure* function, int commute, MPI_Op* op);

int comm_create_errhandler(Procedure* function, MPI_Errhandler* handler);
int file_create_errhandler(Procedure* function, MPI_Errhandler* handler);
int session_create_errhandler(Procedure* function, MPI_Errhandler* handler);
int win_create_errhandler(Procedure* function, MPI_Errhandler* handler);

int comm_create_keyval(Procedure* copy, Procedure* remove, int* key, const MPI_Aint* state);
int type_create_keyval(Procedure* copy, Procedure* remove, int* key, const MPI_Aint* state);
int win_create_keyval(Procedure* copy, Procedure* remove, int* key, const MPI_Aint* state);
int keyval_create(Procedure* copy, Procedure* remove, int* key, const MPI_Fint* state);

// The callbacks get the program's own variable, since programs count on seeing what they store.
int grequest_start(Procedure* query, Procedure* release, Procedure* cancel, MPI_Aint* state,
                   MPI_Request* request);

int register_datarep(const char* name, Procedure* read, Procedure* write, Procedure* extent,
                     const MPI_Aint* state);
int register_datarep_c(const char* name, Procedure* read, Procedure* write, Procedure* extent,
                       const MPI_Aint* state);
