/* Extensions of MPI that programs look for under this name. <mpi.h> declares their functions. */
#ifndef RINGRUN_MPI_EXT_H
#define RINGRUN_MPI_EXT_H

/* It has ULFM too: MPIX_Comm_shrink and its like, and their error classes. */
#include <mpi.h>

#include <mpi.h>

/* Every build takes CUDA device memory. MPIX_Query_cuda_support() says whether this host has the
 * driver. */
#define MPIX_CUDA_AWARE_SUPPORT 1

#endif /* RINGRUN_MPI_EXT_H */
