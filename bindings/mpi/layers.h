/* What the Fortran library and the layers for other ABIs need of libmpi_abi beyond <mpi.h>. */
#ifndef RINGRUN_MPI_LAYERS_H
#define RINGRUN_MPI_LAYERS_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The `form` of an attribute, which says who set it. C reads the first as it is, and gets the
 * address of the other two. Fortran, by way of the _get_attr_x functions, reads each as it is.
 * The callbacks of a key get and give values as the language of the key's form would. */
enum { MPIX_ATTRIBUTE_POINTER, MPIX_ATTRIBUTE_INT, MPIX_ATTRIBUTE_AINT };

/* MPI 1's markers for the bounds of a struct, which other ABIs still have. */
#define MPIX_LB ((MPI_Datatype)0x204)
#define MPIX_UB ((MPI_Datatype)0x205)

/* What MPIX_Count_partners counts, for the length of an array. It gives 0 if there are none. */
enum { MPIX_PEERS, MPIX_INDEGREE, MPIX_OUTDEGREE };

#include "bindings/mpi/internal_functions.h"

#ifdef __cplusplus
}
#endif

#endif /* RINGRUN_MPI_LAYERS_H */
