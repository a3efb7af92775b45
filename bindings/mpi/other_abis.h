/* What the layers for MPICH's and Open MPI's C ABIs need of libmpi_abi, beyond layers.h.
 *
 * A layer passes converted copies of handles and of their arrays, which last only for the call. So
 * no function, not even a non-blocking or persistent one, may keep the address of such an argument.
 */
#ifndef RINGRUN_MPI_OTHER_ABIS_H
#define RINGRUN_MPI_OTHER_ABIS_H

#include "bindings/mpi/layers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It acts as MPI_ERRORS_RETURN. MPICH's C++ library throws when it finds it on an object. */
#define MPIX_ERRORS_THROW_EXCEPTIONS ((MPI_Errhandler)0x144)

/* The standard ABI gives MPI_DISTRIBUTE_DFLT_DARG the value 19. In the others, that is a size. */
enum { MPIX_DISTRIBUTE_DARG_OF_19 = -0x7fffffff };

/* The private part of an MPI_Status. */
typedef struct __attribute__((packed, may_alias)) {
  MPI_Count bytes;
  int cancelled;
} MPIX_Status_details;

/* The objects that have an integer handle, in chunks by that number. A chunk may be null. */
enum { MPIX_HANDLES_IN_CHUNK = 1 << 13 };
extern RINGRUN_MPI_API void** ringrun_MPIX_Handle_chunks[];

/* Calls the communicator's error handler as `function` would, and returns the code. */
RINGRUN_MPI_API int ringrun_MPIX_Raise(const char* function, MPI_Comm comm, int code,
                                       const char* details);

#ifdef __cplusplus
}
#endif

#endif /* RINGRUN_MPI_OTHER_ABIS_H */
