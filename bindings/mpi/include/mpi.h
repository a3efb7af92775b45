/* MPI 5.0, with the types and constants of its standard ABI. */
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
typedef int MPI_Fint;

typedef struct MPI_ABI_Comm* MPI_Comm;
typedef struct MPI_ABI_Datatype* MPI_Datatype;
typedef struct MPI_ABI_Errhandler* MPI_Errhandler;
typedef struct MPI_ABI_File* MPI_File;
typedef struct MPI_ABI_Group* MPI_Group;
typedef struct MPI_ABI_Info* MPI_Info;
typedef struct MPI_ABI_Message* MPI_Message;
typedef struct MPI_ABI_Op* MPI_Op;
typedef struct MPI_ABI_Request* MPI_Request;
typedef struct MPI_ABI_Session* MPI_Session;
typedef struct MPI_ABI_Win* MPI_Win;

typedef struct {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int MPI_internal[5];
} MPI_Status;
typedef MPI_Status MPI_F08_status;

#include "ringrun/mpi_callbacks.h"
#include "ringrun/mpi_constants.h"
#include "ringrun/mpi_tools.h"

/* The error classes of ULFM, which goes on after a process has failed. */
#define MPIX_ERR_PROC_FAILED 101
#define MPIX_ERR_PROC_FAILED_PENDING 102
#define MPIX_ERR_REVOKED 103

/* Every function has a twin for profilers, whose name starts with PMPI_. */
#define RINGRUN_MPI_API __attribute__((visibility("default")))
#include "ringrun/mpi_functions.h"

/* What a Fortran caller passes for no status. They are null in a process without Fortran. */
extern RINGRUN_MPI_API MPI_Fint* MPI_F_STATUS_IGNORE;
extern RINGRUN_MPI_API MPI_Fint* MPI_F_STATUSES_IGNORE;
extern RINGRUN_MPI_API MPI_F08_status* MPI_F08_STATUS_IGNORE;
extern RINGRUN_MPI_API MPI_F08_status* MPI_F08_STATUSES_IGNORE;

#ifdef __cplusplus
}
#endif

#endif /* RINGRUN_MPI_H */
