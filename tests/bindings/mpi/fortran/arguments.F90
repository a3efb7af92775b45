! Each kind of argument that Fortran passes in a way of its own.
#include "interface.inc"

module argument_checks
  use checks
  implicit none
contains
  subroutine check_statuses_and_indices()
    integer, parameter :: many = 700  ! more than a call converts on its stack
    HANDLE(MPI_Request) :: requests(many)
    STATUS(status)
    STATUSES(statuses, many)
    integer, asynchronous :: received(many)
    integer :: at, count, indices(many)
    logical :: done

    requests = MPI_REQUEST_NULL
    call MPI_Waitany(many, requests, at, status, ierror)
    EXPECT(at == MPI_UNDEFINED)
    call MPI_Waitsome(many, requests, count, indices, MPI_STATUSES_IGNORE, ierror)
    EXPECT(count == MPI_UNDEFINED)

    do at = 1, many
      call MPI_Irecv(received(at), 1, MPI_INTEGER, MPI_ANY_SOURCE, at, MPI_COMM_SELF, requests(at), ierror)
    end do
    call MPI_Testany(many, requests, at, done, status, ierror)
    EXPECT(.not. done .and. at == MPI_UNDEFINED)
    call MPI_Send(-1, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, ierror)
    call MPI_Waitany(many, requests, at, status, ierror)
    EXPECT(at == 1 .and. FIELD(status, MPI_TAG) == 1 .and. FIELD(status, MPI_SOURCE) == 0)
    EXPECT(requests(1) == MPI_REQUEST_NULL .and. requests(2) /= MPI_REQUEST_NULL)
    call MPI_Get_count(status, MPI_BYTE, count, ierror)
    EXPECT(count == 4)
    call MPI_Send(-many, 1, MPI_INTEGER, 0, many, MPI_COMM_SELF, ierror)
    call MPI_Waitsome(many, requests, count, indices, statuses, ierror)
    EXPECT(count == 1 .and. indices(1) == many .and. FIELD_AT(statuses, 1, MPI_TAG) == many)
    do at = 2, many - 1
      call MPI_Send(-at, 1, MPI_INTEGER, 0, at, MPI_COMM_SELF, ierror)
    end do
    call MPI_Waitall(many, requests, statuses, ierror)
    EXPECT(FIELD_AT(statuses, 9, MPI_TAG) == 9 .and. all(requests == MPI_REQUEST_NULL))
    EXPECT(all(received == [(-at, at = 1, many)]))

    call MPI_Sendrecv(rank, 1, MPI_INTEGER, next, 77, at, 1, MPI_INTEGER, previous, MPI_ANY_TAG, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    EXPECT(at == previous .and. FIELD(MPI_STATUS_IGNORE, MPI_TAG) /= 77)
  end subroutine

  subroutine check_special_buffers()
    real(8), volatile :: values(2)
    integer(aint) :: addresses(1)
    HANDLE(MPI_Datatype) :: absolute, types(1)
    integer :: counts(3)
#if defined(WITH_MPIF_H) && defined(FOR_MPICH)
    integer(aint), external :: MPI_Aint_add, MPI_Aint_diff  ! release 4.0 forgets these
#endif

    values = [rank, 1]
    call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror)
    EXPECT(all(values == [ranks * (ranks - 1) / 2, ranks]))

    call MPI_Get_address(values, addresses(1), ierror)
    EXPECT(MPI_Aint_diff(MPI_Aint_add(addresses(1), 8_aint), addresses(1)) == 8)
    call MPI_Type_create_struct(1, [2], addresses, [MPI_DOUBLE_PRECISION], absolute, ierror)
    call MPI_Type_commit(absolute, ierror)
    values = rank + 5
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, ierror)
    EXPECT(all(values == 5))
    call MPI_Type_get_contents(absolute, 3, 1, 1, counts, addresses, types, ierror)
    EXPECT(types(1) == MPI_DOUBLE_PRECISION .and. counts(2) == 2)
    call MPI_Type_free(absolute, ierror)
    EXPECT(absolute == MPI_DATATYPE_NULL)
  end subroutine

  subroutine check_arrays_of_datatypes()
    HANDLE(MPI_Datatype) :: types(ranks), unread(1)
    HANDLE(MPI_Request) :: request
    integer, asynchronous :: values(ranks), ones(ranks), offsets(ranks)
    integer :: at
    types = MPI_INTEGER
    ones = 1
    offsets = [(4 * at, at = 0, ranks - 1)]
    values = [(10 * rank + at, at = 0, ranks - 1)]
    call MPI_Ialltoallw(MPI_IN_PLACE, ones, offsets, unread, values, ones, offsets, types, &
                        MPI_COMM_WORLD, request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    EXPECT(all(values == [(10 * at + rank, at = 0, ranks - 1)]))
  end subroutine

  subroutine check_strings()
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Comm) :: comm
    character(MPI_MAX_OBJECT_NAME) :: name
    character(8) :: value
    character(4) :: short(2)
    character(20) :: packed
    integer(aint) :: position
    integer :: length
    logical :: found

    call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierror)
    call MPI_Comm_set_name(comm, "  two words  ", ierror)
    name = repeat("x", len(name))
    call MPI_Comm_get_name(comm, name, length, ierror)
    EXPECT(name == "  two words" .and. length == 11)
    call MPI_Comm_free(comm, ierror)

    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, " key  ", "  abc def ", ierror)
    value = "kept"
    call MPI_Info_get(info, "other", 8, value, found, ierror)
    EXPECT(.not. found .and. value == "kept")
    call MPI_Info_get(info, "key", 8, value, found, ierror)
    EXPECT(found .and. value == "abc def")
    length = 0
    call MPI_Info_get_string(info, "key", length, value, found, ierror)
    EXPECT(found .and. length == 7 .and. value == "abc def")
    length = 2
    call MPI_Info_get_string(info, "key", length, value, found, ierror)
    EXPECT(length == 7 .and. value == "ab")
    short = "kept"
    call MPI_Info_get(info, "key", 100, short(1), found, ierror)
    EXPECT(short(1) == "abc" .and. short(2) == "kept")
    call MPI_Info_free(info, ierror)

    ! The compiler passes the lengths of these buffers too.
    position = 0
    call MPI_Pack_external("external32", "hello", 5, MPI_CHARACTER, packed, 20_aint, position, ierror)
    EXPECT(position == 5 .and. packed(1:5) == "hello")
  end subroutine

  subroutine check_topologies()
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Datatype) :: types(4)
    integer :: dims(2), coords(2), indegree, outdegree, received(2)
    logical :: periods(2), weighted

    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.true., .false.], .false., comm, ierror)
    call MPI_Cart_get(comm, 2, dims, periods, coords, ierror)
    EXPECT(all(periods .eqv. [.true., .false.]) .and. coords(1) == rank)
    types = MPI_INTEGER
    call MPI_Neighbor_alltoallw(rank, [1, 1, 0, 0], [0_aint, 0_aint, 0_aint, 0_aint], types, received, &
                                [1, 1, 0, 0], [0_aint, 4_aint, 0_aint, 0_aint], types, comm, ierror)
    EXPECT(all(received == [previous, next]))
    call MPI_Comm_free(comm, ierror)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [previous], MPI_UNWEIGHTED, 1, [next], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., comm, ierror)
    call MPI_Dist_graph_neighbors_count(comm, indegree, outdegree, weighted, ierror)
    EXPECT(indegree == 1 .and. .not. weighted)
    call MPI_Comm_free(comm, ierror)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, dims, MPI_WEIGHTS_EMPTY, 0, dims, &
                                        MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, .false., comm, ierror)
    call MPI_Dist_graph_neighbors_count(comm, indegree, outdegree, weighted, ierror)
    EXPECT(indegree == 0 .and. weighted)
    call MPI_Comm_free(comm, ierror)
  end subroutine

  subroutine check_windows()
    HANDLE(MPI_Win) :: win
    type(c_ptr) :: base
    integer, pointer, asynchronous :: exposed
    integer(aint) :: value
    logical :: found

    call MPI_Win_allocate(4_aint, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, ierror)
    call c_f_pointer(base, exposed)
    call MPI_Win_fence(0, win, ierror)
    call MPI_Put(rank, 1, MPI_INTEGER, next, 0_aint, 1, MPI_INTEGER, win, ierror)
    call MPI_Win_fence(0, win, ierror)
    EXPECT(exposed == previous)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierror)
    EXPECT(found .and. value == transfer(base, value))
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, found, ierror)
    EXPECT(found .and. value == MPI_WIN_FLAVOR_ALLOCATE)
    call MPI_Win_free(win, ierror)
  end subroutine

  subroutine check_the_rest()
    real(8) :: start
#if defined(WITH_F08)
    type(c_ptr) :: detached
#else
    integer(aint) :: detached
    integer :: narrow, struct
#endif
    character, target :: space(1000)
    integer :: bytes

    start = MPI_Wtime()
    EXPECT(PMPI_Wtime() >= start .and. MPI_Wtick() > 0 .and. MPI_Wtick() < 1)
    call MPI_Buffer_attach(space, 1000, ierror)
    call MPI_Buffer_detach(detached, bytes, ierror)
    EXPECT(bytes == 1000)
#if defined(WITH_F08)
    EXPECT(c_associated(detached, c_loc(space)))
#else
    call MPI_Type_struct(2, [1, 1], [0, 24], [MPI_INTEGER, MPI_UB], struct, ierror)
    call MPI_Type_extent(struct, narrow, ierror)
    EXPECT(narrow == 24)
    call MPI_Type_free(struct, ierror)
#endif
#if !defined(FOR_MPICH)
    block
      HANDLE(MPI_Info) :: environment
      integer :: keys, early_keys
      call MPI_Info_create_env(environment, ierror)
      call MPI_Info_get_nkeys(environment, keys, ierror)
      call MPI_Info_get_nkeys(early_environment, early_keys, ierror)
      EXPECT(keys > 0 .and. keys == early_keys)
    end block
#endif
#if !defined(WITH_MPIF_H)
    call MPI_Sizeof(start, bytes, ierror)
    EXPECT(bytes == 8)
    call MPI_Sizeof([1_2, 2_2], bytes, ierror)
    EXPECT(bytes == 2)
#endif
  end subroutine

  ! Only the root's arguments count, so the others pass a list without an end.
  subroutine check_spawning()
    character(1000) :: commands(2)
    character(8) :: arguments(2, 3)
    HANDLE(MPI_Comm) :: children
    integer :: codes(2)

    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    arguments = "endless"
    if (rank == 0) arguments = reshape([character(8) :: "child", "child", " a b", "", "", ""], [2, 3])
    codes = -1
    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                 MPI_COMM_WORLD, children, codes, ierror)
    EXPECT(all(codes == MPI_SUCCESS))
    call MPI_Comm_disconnect(children, ierror)
    call MPI_Comm_spawn(commands(1), [character(8) :: "child", "a b", ""], 1, MPI_INFO_NULL, 0, &
                        MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, ierror)
    call MPI_Comm_disconnect(children, ierror)
  end subroutine

  subroutine be_a_child()
    HANDLE(MPI_Comm) :: parent
    character(8) :: second
    integer(aint) :: universe_size
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, universe_size, found, ierror)
    EXPECT(found .and. universe_size >= 3 + ranks)
    call get_command_argument(2, second)
    EXPECT(command_argument_count() == 2 - rank .and. (rank == 1 .or. second == "a b"))
    call MPI_Comm_get_parent(parent, ierror)
    call MPI_Comm_disconnect(parent, ierror)
    call MPI_Finalize(ierror)
    stop
  end subroutine
end module
