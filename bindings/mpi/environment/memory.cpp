// Memory that moves with no copy.
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/core/info.hpp"
#include "bindings/mpi/environment/api.hpp"

namespace ringrun::detail::mpi {

void api::Alloc_mem(MPI_Aint size, MPI_Info info, void*& memory) {
  if (size < 0) fail_value(MPI_ERR_SIZE, "the size", size, "must not be negative");
  check(
      ringrun_alloc_aligned(running_runtime(), size, alignment_bytes_in(hints_of(info)), &memory));
}

void api::Free_mem(void* base) {
  if (base == nullptr) return;
  const ringrun_status status = ringrun_free(environment.runtime, base);
  if (status == RINGRUN_ERROR_INVALID_ARGUMENT) fail(MPI_ERR_BASE, ringrun_error_message());
  check(status);
}

}  // namespace ringrun::detail::mpi
