// The sentinels of programs that gfortran built for MPICH. mpif.h and the mpi module have them in
// common blocks, and mpi_f08 in variables.
#include "bindings/fortran/library/abi.h"

COMMON_BLOCK struct { MPI_Fint bottom, in_place, status_ignore[MPI_F_STATUS_SIZE]; } mpipriv1_;

COMMON_BLOCK struct { MPI_Fint statuses_ignore[MPI_F_STATUS_SIZE], errcodes_ignore; } mpipriv2_;

COMMON_BLOCK struct { char argvs_null, argv_null; } mpiprivc_;

COMMON_BLOCK MPI_Fint unweighted __asm__("mpifcmb5_");
COMMON_BLOCK MPI_Fint weights_empty __asm__("mpifcmb9_");
COMMON_BLOCK MPI_Fint automatic __asm__("mpifcmba_");

#define IN_MODULE(module, name) __asm__("__mpi_f08_" #module "_MOD_mpi_" #name)

EXPORTED MPI_Fint f08_bottom __asm__("MPIR_F08_MPI_BOTTOM");
EXPORTED MPI_Fint f08_in_place __asm__("MPIR_F08_MPI_IN_PLACE");
EXPORTED MPI_Fint f08_automatic IN_MODULE(link_constants, buffer_automatic);
EXPORTED MPI_Fint f08_unweighted IN_MODULE(link_constants, unweighted);
EXPORTED MPI_Fint f08_weights_empty IN_MODULE(link_constants, weights_empty);
EXPORTED MPI_Fint f08_errcodes_ignore IN_MODULE(link_constants, errcodes_ignore);
EXPORTED char f08_argv_null IN_MODULE(link_constants, argv_null);
EXPORTED char f08_argvs_null IN_MODULE(link_constants, argvs_null);

extern EXPORTED Procedure mpi_conversion_fn_null_, mpi_conversion_fn_null__;
extern EXPORTED Procedure f08_null_conversion IN_MODULE(callbacks, conversion_fn_null);
extern EXPORTED Procedure f08_null_conversion_c IN_MODULE(callbacks, conversion_fn_null_c);

// The C layer has mpi_f08's.
__attribute__((constructor)) static void tell_c_of_ignored_statuses(void) {
  MPI_F_STATUS_IGNORE = mpipriv1_.status_ignore;
  MPI_F_STATUSES_IGNORE = mpipriv2_.statuses_ignore;
}

void* buffer_at(void* buffer) {
  if (buffer == &mpipriv1_.bottom || buffer == &f08_bottom) return MPI_BOTTOM;
  if (buffer == &mpipriv1_.in_place || buffer == &f08_in_place) return MPI_IN_PLACE;
  return buffer == &automatic || buffer == &f08_automatic ? MPI_BUFFER_AUTOMATIC : buffer;
}

int* weights_at(MPI_Fint* weights) {
  if (weights == &unweighted || weights == &f08_unweighted) return MPI_UNWEIGHTED;
  return weights == &weights_empty || weights == &f08_weights_empty ? MPI_WEIGHTS_EMPTY : weights;
}

int* errors_at(MPI_Fint* codes) {
  const bool is_ignored = codes == &mpipriv2_.errcodes_ignore || codes == &f08_errcodes_ignore;
  return is_ignored ? MPI_ERRCODES_IGNORE : codes;
}

bool is_null_argv(const char* strings) {
  return strings == &mpiprivc_.argv_null || strings == &mpiprivc_.argvs_null ||
         strings == &f08_argv_null || strings == &f08_argvs_null;
}

// In a program that is not position-independent, each name has an address of its own.
bool is_null_conversion(Procedure* conversion) {
  return conversion == mpi_conversion_fn_null_ || conversion == mpi_conversion_fn_null__ ||
         conversion == f08_null_conversion || conversion == f08_null_conversion_c;
}
