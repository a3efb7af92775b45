! What only mpi_f08 has. Fortran's own array assignments say what each call must do.
#include "interface.inc"

module f08_checks
  use checks
  implicit none

  ! in_c.c
  interface
    subroutine wait_in_c(request) bind(C)
      import
      integer(c_int) :: request
    end subroutine
  end interface
contains
  ! Every count, of sections with random bounds and strides, as the source and as the destination.
  subroutine check_random_sections()
    integer, target, asynchronous :: array(5, 4, 3)
    integer, pointer, asynchronous :: section(:, :, :)
    integer :: original(5, 4, 3), expected(5, 4, 3), line(60), first(3), last(3), step(3)
    integer :: trial, at, count, seed_size
    type(MPI_Request) :: request
    type(MPI_Status) :: status
    real :: dice(3, 3)

    call random_seed(size=seed_size)
    call random_seed(put=[(at, at = 1, seed_size)])
    original = reshape([(at, at = 1, 60)], shape(original))
    do trial = 1, 100
      call random_number(dice)
      first = merge(1, 2, dice(:, 1) < 0.7)
      last = shape(array)
      step = merge(1, 2, dice(:, 2) < 0.6)
      where (dice(:, 3) < 0.2)
        last = first
        first = shape(array)
        step = -step
      end where
      section => array(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3))
      do count = 0, size(section)
        array = original
        line = 0
        call MPI_Isend(section, count, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
        call MPI_Recv(line, 60, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        EXPECT(all(line(:count) == reshape(section, [count])) .and. all(line(count + 1:) == 0))

        line(:size(section)) = reshape(section, [size(section)])
        line(:count) = -line(:count)
        section = reshape(line, shape(section))
        expected = array
        array = original
        call MPI_Irecv(section, count, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
        call MPI_Send(line, count, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
        call MPI_Wait(request, status)
        call MPI_Get_count(status, MPI_INTEGER, at)
        EXPECT(all(array == expected) .and. at == count)
      end do
    end do
  end subroutine

  subroutine check_copied_sections()
    real(8), asynchronous :: given(2, 6), sums(3, 6)
    type(MPI_Datatype) :: every_other
    type(MPI_Request) :: request
    integer :: round, at
    logical :: done

    given = reshape([(at, at = 1, 12)], [2, 6])
    sums = 0
    call MPI_Allreduce(given(1, :), sums(2, :), 6, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
    EXPECT(all(sums(2, :) == ranks * given(1, :)) .and. all(sums(1:3:2, :) == 0))

    call MPI_Iallreduce(MPI_IN_PLACE, sums(2, 6:1:-1), 2, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, request)
    call wait_in_c(request%MPI_VAL)
    EXPECT(all(sums(2, :) == [1, 1, 1, 1, ranks, ranks] * ranks * given(1, :)))

    call MPI_Allreduce_init(given(2, :), sums(3, :), 6, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL, request)
    do round = 1, 3
      given(2, :) = round * rank
      call MPI_Start(request)
      done = .false.
      do while (.not. done)
        call MPI_Request_get_status(request, done, MPI_STATUS_IGNORE)
      end do
      EXPECT(all(sums(3, :) == round * (ranks - 1)))
      call MPI_Wait(request, MPI_STATUS_IGNORE)
    end do
    call MPI_Request_free(request)

    ! An item of this datatype crosses the section's gaps.
    call MPI_Type_vector(3, 1, 2, MPI_REAL8, every_other)
    call MPI_Type_commit(every_other)
    sums = 0
    call MPI_Irecv(sums(1, :), 1, every_other, previous, 0, MPI_COMM_WORLD, request)
    call MPI_Send(given(1, :), 1, every_other, next, 0, MPI_COMM_WORLD)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    EXPECT(all(sums(1, :) == [1, 0, 5, 0, 9, 0]) .and. all(sums(2:, :) == 0))
    call MPI_Isendrecv(given(2, :), 1, every_other, next, 0, sums(2, :), 1, every_other, previous, 0, &
                       MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    EXPECT(all(sums(2, :) == [3, 0, 3, 0, 3, 0] * previous))
    call MPI_Type_free(every_other)
  end subroutine

  subroutine check_sections_in_windows()
    integer, asynchronous :: exposed(4), table(2, 4)
    type(MPI_Win) :: win
    exposed = 0
    table(1, :) = [1, 2, 3, 4] + rank
    call MPI_Win_create(exposed, 16_aint, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(table(1, :), 4, MPI_INTEGER, next, 0_aint, 4, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(table(2, 4:1:-1), 4, MPI_INTEGER, next, 0_aint, 4, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    EXPECT(all(exposed == [1, 2, 3, 4] + previous) .and. all(table(2, :) == [4, 3, 2, 1] + rank))
    call MPI_Win_free(win)
  end subroutine

  subroutine check_partitioned_sections()
    integer, asynchronous :: table(3, 6)
    type(MPI_Request) :: requests(2)
    table = 0
    table(1, :) = [1, 2, 3, 4, 5, 6] + rank
    call MPI_Psend_init(table(1, :), 3, 2_MPI_COUNT_KIND, MPI_INTEGER, next, 0, MPI_COMM_WORLD, &
                        MPI_INFO_NULL, requests(1))
    call MPI_Precv_init(table(3, :), 2, 3_MPI_COUNT_KIND, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, &
                        MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    call MPI_Pready_range(0, 2, requests(1))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    EXPECT(all(table(3, :) == [1, 2, 3, 4, 5, 6] + previous) .and. all(table(2, :) == 0))
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine check_refused_sections()
    integer, asynchronous :: table(2, 4)
    type(MPI_Datatype) :: pair
    type(MPI_Request) :: request
    type(MPI_Win) :: win
    call MPI_Type_contiguous(2, MPI_INTEGER, pair)
    call MPI_Type_commit(pair)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Send(table(1, :), 5, MPI_INTEGER, next, 0, MPI_COMM_WORLD, ierror)
    EXPECT(ierror == MPI_ERR_COUNT)
    call MPI_Win_create(table(1, :), 16_aint, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
    EXPECT(ierror == MPI_ERR_BUFFER .and. win == MPI_WIN_NULL)
    call MPI_Irecv(table(1, :), 2, pair, previous, 0, MPI_COMM_WORLD, request)
    call MPI_Request_free(request, ierror)
    EXPECT(ierror == MPI_ERR_REQUEST)

    ! A window's errors are fatal.
    call MPI_Win_create(table, 32_aint, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Put(table(1, :), 2, pair, next, 0_aint, 2, pair, win)
    EXPECT(.false.)
  end subroutine

  subroutine pass_a_temporary()
    type :: particle
      integer :: x, y
    end type
    type(particle), asynchronous :: particles(4)
    integer, asynchronous :: from_zero(0:3)
    type(MPI_Request) :: requests(3)
    call MPI_Send(particles%x, 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
    call MPI_Isend(from_zero, 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(particles%x, 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Irecv(particles%y, 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(3))
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE)
  end subroutine

  subroutine check_generics()
    integer(MPI_COUNT_KIND) :: bytes
    type(MPI_Datatype) :: large
    type(MPI_Status) :: status
    class(*), allocatable :: anything
    integer :: value, fields(MPI_STATUS_SIZE)

    EXPECT(MPI_SUBARRAYS_SUPPORTED)
    call MPI_Type_contiguous(2_MPI_COUNT_KIND**32, MPI_INTEGER, large)
    call MPI_Type_size(size=bytes, datatype=large)
    EXPECT(bytes == 2_MPI_COUNT_KIND**34)
    call MPI_Type_free(large)
    call MPI_Sendrecv(rank, 1_MPI_COUNT_KIND, MPI_INTEGER, next, 5, value, 1_MPI_COUNT_KIND, MPI_INTEGER, &
                      previous, 5, MPI_COMM_WORLD, status)
    call MPI_Status_f082f(status, fields)
    EXPECT(value == previous .and. fields(MPI_SOURCE) == previous .and. fields(MPI_TAG) == 5)

    allocate(anything, source=MPI_COMM_WORLD)
    value = 0
    select type (anything)
    type is (integer)
      value = 1
    end select
    EXPECT(value == 0 .and. storage_size(anything) == 32)
  end subroutine
end module
