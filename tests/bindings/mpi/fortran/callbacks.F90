! Each kind of callback. Under mpi_f08, the compiler checks them against the abstract interfaces.
#include "interface.inc"

module callback_checks
  use checks
  implicit none
  integer(aint), parameter :: big = 2_aint**40
  integer(aint) :: deleted = 0
  integer :: handled_code = 0, handled_object = 0

  ! in_c.c
  interface
    integer(c_intptr_t) function attribute_in_c(comm, key, is_int) bind(C)
      import
      integer(c_int), value :: comm, key, is_int
    end function
    subroutine set_attribute_in_c(comm, key, value) bind(C)
      import
      integer(c_int), value :: comm, key
      integer(c_intptr_t), value :: value
    end subroutine
  end interface
contains
  subroutine append_digits(in, inout, count, datatype)
    type(c_ptr), value :: in, inout
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    EXPECT(datatype == MPI_INTEGER)
    call c_f_pointer(in, left, [count])
    call c_f_pointer(inout, right, [count])
    right = left * 10**int(log10(right + 0.5) + 1) + right
  end subroutine

  subroutine check_operators()
    HANDLE(MPI_Op) :: op
    integer :: digits(2)
    logical :: commutes
    call MPI_Op_create(append_digits, .false., op, ierror)
    call MPI_Op_commutative(op, commutes, ierror)
    call MPI_Allreduce([rank + 1, 9 - rank], digits, 2, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
    EXPECT(all(digits == [123, 987]) .and. .not. commutes)
    call MPI_Op_free(op, ierror)
  end subroutine

  subroutine on_comm_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    handled_object = NUMBER(comm)
    handled_code = code
  end subroutine

  subroutine on_file_error(file, code)
    HANDLE(MPI_File) :: file
    integer :: code
    handled_object = NUMBER(file)
    handled_code = code
  end subroutine

  subroutine check_error_handlers()
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Errhandler) :: handler
    integer :: code, error_class
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierror)
    call MPI_Comm_create_errhandler(on_comm_error, handler, ierror)
    call MPI_Comm_set_errhandler(comm, handler, ierror)
    call MPI_Errhandler_free(handler, ierror)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, comm, code)
    call MPI_Error_class(code, error_class, ierror)
    EXPECT(error_class == MPI_ERR_RANK .and. handled_code == code .and. handled_object == NUMBER(comm))
    call MPI_Comm_free(comm, ierror)
  end subroutine

  subroutine add_state(comm, key, state, value, copy, keep, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(aint) :: state, value, copy
    logical :: keep
    copy = value + state
    keep = comm == MPI_COMM_SELF .and. key /= MPI_KEYVAL_INVALID
    code = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(aint) :: value, state
    deleted = value - 2 * state
    code = merge(MPI_SUCCESS, MPI_ERR_OTHER, comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID)
  end subroutine

  subroutine check_attributes()
    HANDLE(MPI_Comm) :: comm
    integer(aint) :: value
    integer :: key, copied_key, dropped_key
    logical :: found

    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, ierror)
    EXPECT(found .and. value >= 32767 .and. value <= huge(0))
    call MPI_Comm_create_keyval(add_state, note_deletion, key, big, ierror)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, copied_key, big, ierror)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped_key, big, ierror)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, big + 1, ierror)
    call MPI_Comm_set_attr(MPI_COMM_SELF, dropped_key, big, ierror)
    call set_attribute_in_c(NUMBER(MPI_COMM_SELF), copied_key, big + 2)
    call MPI_Comm_dup(MPI_COMM_SELF, comm, ierror)
    call MPI_Comm_get_attr(comm, dropped_key, value, found, ierror)
    EXPECT(.not. found)
    call MPI_Comm_get_attr(comm, copied_key, value, found, ierror)
    EXPECT(found .and. value == big + 2)
    EXPECT(attribute_in_c(NUMBER(comm), key, 0) == 2 * big + 1)
    call MPI_Comm_free(comm, ierror)
    EXPECT(deleted == 1)
    call MPI_Comm_delete_attr(MPI_COMM_SELF, key, ierror)
    call MPI_Comm_free_keyval(key, ierror)
    EXPECT(key == MPI_KEYVAL_INVALID)
#if !defined(WITH_F08)
    block
      integer :: narrow(2)
      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, ierror)
      call MPI_Attr_put(MPI_COMM_SELF, key, -7, ierror)
      call MPI_Comm_dup(MPI_COMM_SELF, comm, ierror)
      narrow = 5
      call MPI_Attr_get(comm, key, narrow(1), found, ierror)
      call MPI_Comm_get_attr(comm, key, value, found, ierror)
      EXPECT(all(narrow == [-7, 5]) .and. value == -7 .and. attribute_in_c(comm, key, 1) == -7)
      call MPI_Comm_free(comm, ierror)
    end block
#endif
  end subroutine

  subroutine query_request(state, status, code)
    integer(aint) :: state
    STATUS(status)
    integer :: code
    call MPI_Status_set_elements(status, MPI_INTEGER, int(state), code)
    call MPI_Status_set_cancelled(status, .true., code)
    FIELD(status, MPI_SOURCE) = 2
    FIELD(status, MPI_TAG) = 3
  end subroutine

  subroutine free_request(state, code)
    integer(aint) :: state
    integer :: code
    state = -state
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel_request(state, is_complete, code)
    integer(aint) :: state
    logical :: is_complete
    integer :: code
    if (.not. is_complete) state = state + 1
    code = MPI_SUCCESS
  end subroutine

  subroutine check_generalized_requests()
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer(aint), volatile :: state
    integer :: count
    logical :: is_cancelled
    state = 10
    call MPI_Grequest_start(query_request, free_request, cancel_request, state, request, ierror)
    call MPI_Cancel(request, ierror)
    call MPI_Grequest_complete(request, ierror)
    call MPI_Wait(request, status, ierror)
    call MPI_Get_count(status, MPI_INTEGER, count, ierror)
    call MPI_Test_cancelled(status, is_cancelled, ierror)
    EXPECT(count == 11 .and. is_cancelled .and. FIELD(status, MPI_TAG) == 3 .and. state == -11)
  end subroutine

  subroutine check_statuses_in_c()
    external :: classify_status
    STATUS(status)
    integer :: verdict
    call MPI_Sendrecv(0, 0, MPI_INTEGER, 0, 42, verdict, 0, MPI_INTEGER, 0, 42, MPI_COMM_SELF, status, ierror)
    call classify_status(status, verdict)
    EXPECT(verdict == 42)
    call classify_status(MPI_STATUS_IGNORE, verdict)
    EXPECT(verdict == -1)
    call classify_status(MPI_STATUSES_IGNORE, verdict)
    EXPECT(verdict == -2)
  end subroutine

  subroutine write_with_state(buffer, datatype, count, file_buffer, position, state, code)
    type(c_ptr), value :: buffer, file_buffer
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, code
    integer(MPI_OFFSET_KIND) :: position
    integer(aint) :: state
    integer, pointer :: from(:), to(:)
    call c_f_pointer(buffer, from, [position + count])
    call c_f_pointer(file_buffer, to, [count])
    to = from(position + 1:) + int(state)
    code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine extent_in_file(datatype, extent, state, code)
    HANDLE(MPI_Datatype) :: datatype
    integer(aint) :: extent, state
    integer :: code
    extent = merge(4, 1, datatype == MPI_INTEGER .and. state == 100)
    code = MPI_SUCCESS
  end subroutine

  subroutine check_files()
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Datatype) :: etype, filetype
    character(MPI_MAX_DATAREP_STRING) :: datarep
    integer(MPI_OFFSET_KIND) :: offset
    integer :: stored(2)
#if defined(WITH_MPI) && defined(FOR_MPICH)
    external :: MPI_CONVERSION_FN_NULL  ! release 4.0 forgets this
#endif

    call MPI_Register_datarep("shifted ", MPI_CONVERSION_FN_NULL, write_with_state, extent_in_file, &
                              100_aint, ierror)
    EXPECT(ierror == MPI_SUCCESS)
    call MPI_File_open(MPI_COMM_WORLD, "data   ", MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file, ierror)
    EXPECT(ierror == MPI_SUCCESS)
    offset = 8 * rank
    call MPI_File_set_view(file, offset, MPI_INTEGER, MPI_INTEGER, "shifted", MPI_INFO_NULL, ierror)
    call MPI_File_get_view(file, offset, etype, filetype, datarep, ierror)
    EXPECT(offset == 8 * rank .and. etype == MPI_INTEGER .and. datarep == "shifted")
    call MPI_File_write(file, [rank, 7], 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, stored, 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    EXPECT(all(stored == [100 + rank, 107]))

    call MPI_File_create_errhandler(on_file_error, handler, ierror)
    call MPI_File_set_errhandler(file, handler, ierror)
    call MPI_File_call_errhandler(file, MPI_ERR_IO, ierror)
    EXPECT(handled_object == NUMBER(file) .and. handled_code == MPI_ERR_IO)
    call MPI_Errhandler_free(handler, ierror)
    call MPI_File_close(file, ierror)
    EXPECT(file == MPI_FILE_NULL)
  end subroutine
end module
