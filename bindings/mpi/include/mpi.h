/* ringrun's subset of MPI, with the types and constants of the MPI 5.0 standard ABI.
 *
 * Only what the library defines is declared, so a program that needs more fails to build and not
 * to run. docs/mpi.md lists the functions. */
#ifndef RINGRUN_MPI_H
#define RINGRUN_MPI_H

#include <stddef.h>
#include <stdint.h>

#define MPI_VERSION 5
#define MPI_SUBVERSION 0
#define MPI_ABI_VERSION 1
#define MPI_ABI_SUBVERSION 0

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef int64_t MPI_Offset;

typedef struct MPI_ABI_Comm* MPI_Comm;
typedef struct MPI_ABI_Datatype* MPI_Datatype;
typedef struct MPI_ABI_Errhandler* MPI_Errhandler;
typedef struct MPI_ABI_File* MPI_File;
typedef struct MPI_ABI_Group* MPI_Group;
typedef struct MPI_ABI_Info* MPI_Info;
typedef struct MPI_ABI_Op* MPI_Op;
typedef struct MPI_ABI_Request* MPI_Request;
typedef struct MPI_ABI_Win* MPI_Win;

typedef struct {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int MPI_internal[5];
} MPI_Status;

typedef void MPI_User_function(void* left, void* right, int* count, MPI_Datatype* datatype);
typedef void MPI_User_function_c(void* left, void* right, MPI_Count* count, MPI_Datatype* datatype);
typedef void MPI_Comm_errhandler_function(MPI_Comm* comm, int* errorcode, ...);
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int keyval, void* extra_state, void* value,
                                        void* copied_value, int* flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int keyval, void* value,
                                          void* extra_state);

/* Every function has a twin for profilers, whose name starts with PMPI_. */
#define RINGRUN_MPI_DECLARE(result, name, parameters)                  \
  __attribute__((visibility("default"))) result MPI_##name parameters; \
  __attribute__((visibility("default"))) result PMPI_##name parameters

#include "ringrun/mpi_communication.h"
#include "ringrun/mpi_constants.h"
#include "ringrun/mpi_functions.h"

#undef RINGRUN_MPI_DECLARE

#ifdef __cplusplus
}
#endif

#endif /* RINGRUN_MPI_H */
