// The C half of the checks that cross languages.
#include <mpi.h>
#include <stddef.h>

// C gets the address of a value that Fortran has set.
MPI_Aint attribute_in_c(MPI_Fint comm, int key, int is_int) {
  void* address = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_Comm_f2c(comm), key, &address, &found);
  if (!found) return 0;
  return is_int ? *(int*)address : *(MPI_Aint*)address;
}

void set_attribute_in_c(MPI_Fint comm, int key, MPI_Aint value) {
  MPI_Comm_set_attr(MPI_Comm_f2c(comm), key, (void*)value);
}

void wait_in_c(MPI_Fint* handle) {
  MPI_Request request = MPI_Request_f2c(*handle);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  *handle = MPI_Request_c2f(request);
}

// The status's tag, or a negative number for a sentinel.
void classify_status_(MPI_Fint* status, MPI_Fint* verdict) {
  if (status == MPI_F_STATUS_IGNORE || (void*)status == MPI_F08_STATUS_IGNORE) {
    *verdict = -1;
  } else if (status == MPI_F_STATUSES_IGNORE || (void*)status == MPI_F08_STATUSES_IGNORE) {
    *verdict = -2;
  } else {
    MPI_Status converted;
    MPI_Status_f2c(status, &converted);
    *verdict = converted.MPI_TAG;
  }
}
