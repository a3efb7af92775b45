// The sentinels of ringrun's own mpif.h and modules, as generator/modules.py declares them.
#include "bindings/fortran/library/abi.h"

COMMON_BLOCK struct { MPI_Fint bottom, in_place, automatic; } ringrunbuffers_;

COMMON_BLOCK struct { MPI_Fint errcodes_ignore, unweighted, weights_empty; } ringrunarrays_;

COMMON_BLOCK struct { char argv_null, argvs_null; } ringrunarguments_;

COMMON_BLOCK struct {
  MPI_Fint status_ignore[MPI_F_STATUS_SIZE], statuses_ignore[MPI_F_STATUS_SIZE];
} ringrunstatuses_;

// The mpi_f08 module defines these.
extern EXPORTED MPI_F08_status ringrun_f08_status_ignore, ringrun_f08_statuses_ignore;

extern EXPORTED Procedure mpi_conversion_fn_null_, mpi_conversion_fn_null__,
    mpi_conversion_fn_null_c_, mpi_conversion_fn_null_c__;

__attribute__((constructor)) static void tell_c_of_ignored_statuses(void) {
  MPI_F_STATUS_IGNORE = ringrunstatuses_.status_ignore;
  MPI_F_STATUSES_IGNORE = ringrunstatuses_.statuses_ignore;
  MPI_F08_STATUS_IGNORE = &ringrun_f08_status_ignore;
  MPI_F08_STATUSES_IGNORE = &ringrun_f08_statuses_ignore;
}

void* buffer_at(void* buffer) {
  if (buffer == &ringrunbuffers_.bottom) return MPI_BOTTOM;
  if (buffer == &ringrunbuffers_.in_place) return MPI_IN_PLACE;
  return buffer == &ringrunbuffers_.automatic ? MPI_BUFFER_AUTOMATIC : buffer;
}

int* weights_at(MPI_Fint* weights) {
  if (weights == &ringrunarrays_.unweighted) return MPI_UNWEIGHTED;
  return weights == &ringrunarrays_.weights_empty ? MPI_WEIGHTS_EMPTY : weights;
}

int* errors_at(MPI_Fint* codes) {
  return codes == &ringrunarrays_.errcodes_ignore ? MPI_ERRCODES_IGNORE : codes;
}

bool is_null_argv(const char* strings) {
  return strings == &ringrunarguments_.argv_null || strings == &ringrunarguments_.argvs_null;
}

// In a program that is not position-independent, each name has an address of its own.
bool is_null_conversion(Procedure* conversion) {
  return conversion == mpi_conversion_fn_null_ || conversion == mpi_conversion_fn_null__ ||
         conversion == mpi_conversion_fn_null_c_ || conversion == mpi_conversion_fn_null_c__;
}
