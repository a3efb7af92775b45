! A profiler replaces a procedure of each module, and one program uses both.
subroutine MPI_Barrier(comm, ierror)
  use mpi, only: PMPI_Barrier
  integer :: comm, ierror
  print '(a)', "barrier"
  call PMPI_Barrier(ierror=ierror, comm=comm)
end subroutine

subroutine MPI_Bcast_f08ts(buffer, count, datatype, root, comm, ierror)
  use mpi_f08, unused => MPI_Bcast_f08ts
  type(*) :: buffer(..)
  integer, intent(in) :: count, root
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  print '(a, i0)', "bcast of ", size(buffer)
  call PMPI_Bcast(buffer, count, datatype, root, comm, ierror)
end subroutine

program profiled
  use mpi_f08
  use mpi, only: older_barrier => MPI_Barrier
  implicit none
  integer :: values(6), ierror
  values = 0
  call MPI_Init()
  call older_barrier(MPI_COMM_WORLD%MPI_VAL, ierror)
  call MPI_Bcast(values(::2), 3, MPI_INTEGER, comm=MPI_COMM_WORLD, root=0)
  call MPI_Finalize()
end program
