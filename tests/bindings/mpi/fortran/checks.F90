#include "interface.inc"

module checks
  use, intrinsic :: iso_c_binding
#if defined(WITH_MPIF_H)
  implicit none
  include 'mpif.h'
#else
  USE_MPI
  implicit none
#endif
  integer, parameter :: aint = MPI_ADDRESS_KIND
  integer :: ierror, rank, ranks, next, previous
  HANDLE(MPI_Info) :: early_environment
contains
  subroutine expect_at(condition, file, line)
    logical, intent(in) :: condition
    character(*), intent(in) :: file
    integer, intent(in) :: line
    if (condition) return
    print '("rank ", i0, " failed at ", a, ":", i0)', rank, file, line
    error stop 1
  end subroutine

  subroutine start_checks()
    integer :: provided
#if !defined(FOR_MPICH)
    call MPI_Info_create_env(early_environment, ierror)
#endif
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierror)
    EXPECT(ierror == MPI_SUCCESS .and. provided >= MPI_THREAD_FUNNELED)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    next = modulo(rank + 1, ranks)
    previous = modulo(rank - 1, ranks)
  end subroutine

  subroutine finish_checks()
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
    integer :: length
    call MPI_Get_library_version(library, length, ierror)
    call MPI_Finalize(ierror)
    if (rank == 0) print '("passed on ", a)', library(1:index(library, " ") - 1)
  end subroutine
end module
