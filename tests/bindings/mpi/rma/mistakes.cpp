// A wrong call returns its error class, and leaves the window usable.
#include <climits>

#include "tests/bindings/mpi/rma/cases.hpp"

#define EXPECT_CLASS(error_class, call) EXPECT(class_of(call) == (error_class))

namespace {

void add_nothing(void* /*in*/, void* /*inout*/, int* /*count*/, MPI_Datatype* /*type*/) {}

void check_wrong_epochs(const IntWindow& window) {
  const int target = next_rank();
  const auto put = [&](int to) {
    return MPI_Put(&rank, 1, MPI_INT, to, window.at(to, 0), 1, MPI_INT, window);
  };
  int flag = 0;
  MPI_Win handle = window;
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, put(target));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_unlock(target, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_flush(target, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_flush_local_all(window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_complete(window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_wait(window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_test(window, &flag));
  EXPECT_CLASS(MPI_ERR_LOCKTYPE, MPI_Win_lock(0, target, 0, window));
  EXPECT_CLASS(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, size, 0, window));
  EXPECT_CLASS(MPI_ERR_ASSERT, MPI_Win_lock_all(MPI_MODE_NOPUT, window));

  MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
  EXPECT(size == 1 || class_of(put(rank)) == MPI_ERR_RMA_SYNC);
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_start(MPI_GROUP_EMPTY, 0, window));
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, MPI_Win_free(&handle));
  EXPECT_CLASS(MPI_SUCCESS, put(target));
  EXPECT_CLASS(MPI_SUCCESS, MPI_Win_unlock(target, window));

  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  EXPECT_CLASS(MPI_ERR_RMA_SYNC, put(target));
  EXPECT(window.ints()[0] == previous_rank());
}

// Each part has four ints.
void check_wrong_operations(const IntWindow& window) {
  const int target = next_rank();
  const MPI_Aint start = window.at(target, 0);
  int ints[8]{};
  MPI_Op own_operator = MPI_OP_NULL;
  MPI_Op_create(add_nothing, 1, &own_operator);
  MPI_Datatype gapped = every_other_int(3);
  const auto accumulate = [&](MPI_Datatype from, MPI_Datatype to, MPI_Op op) {
    return MPI_Accumulate(ints, 1, from, target, start, 1, to, op, window);
  };
  // Only the target of a dynamic window knows its memory.
  const auto flushed = [&](int code) {
    return code != MPI_SUCCESS ? code : MPI_Win_flush(target, window);
  };

  MPI_Win_lock_all(0, window);
  EXPECT_CLASS(MPI_ERR_RANK, MPI_Put(ints, 1, MPI_INT, -5, 0, 1, MPI_INT, window));
  EXPECT_CLASS(MPI_ERR_COUNT, MPI_Put(ints, -1, MPI_INT, target, start, -1, MPI_INT, window));
  EXPECT_CLASS(MPI_ERR_BUFFER, MPI_Get(nullptr, 1, MPI_INT, target, start, 1, MPI_INT, window));
  EXPECT_CLASS(MPI_ERR_TRUNCATE, MPI_Get(ints, 1, MPI_INT, target, start, 2, MPI_INT, window));
  EXPECT_CLASS(MPI_ERR_OP, accumulate(MPI_INT, MPI_INT, MPI_NO_OP));
  EXPECT_CLASS(MPI_ERR_OP, accumulate(MPI_INT, MPI_INT, own_operator));
  EXPECT_CLASS(MPI_ERR_OP, accumulate(MPI_FLOAT, MPI_FLOAT, MPI_BAND));
  EXPECT_CLASS(MPI_ERR_TYPE, accumulate(MPI_INT, MPI_DOUBLE, MPI_SUM));
  EXPECT_CLASS(MPI_ERR_TYPE,
               MPI_Compare_and_swap(ints, ints + 1, ints + 2, MPI_FLOAT, target, start, window));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE,
               flushed(MPI_Put(ints, 5, MPI_INT, target, start, 5, MPI_INT, window)));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE,
               flushed(MPI_Get(ints, 3, MPI_INT, target, start, 1, gapped, window)));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, flushed(MPI_Fetch_and_op(ints, ints + 1, MPI_INT, target,
                                                           MPI_Aint{1} << 62, MPI_SUM, window)));
  EXPECT_CLASS(MPI_ERR_RMA_RANGE,
               flushed(MPI_Put(ints, 1, MPI_INT, target, LONG_MAX - 1, 1, MPI_INT, window)));
  EXPECT(flushed(MPI_Put(ints, 1, MPI_INT, target, -1, 1, MPI_INT, window)) != MPI_SUCCESS);
  EXPECT_CLASS(MPI_SUCCESS, flushed(MPI_Put(ints, 0, MPI_INT, target, 99, 0, MPI_INT, window)));
  EXPECT_CLASS(MPI_SUCCESS, MPI_Put(nullptr, 9, MPI_INT, MPI_PROC_NULL, 0, 9, MPI_INT, window));
  EXPECT_CLASS(MPI_SUCCESS, flushed(MPI_Get(ints, 8, MPI_INT, target, start, 4, MPI_INT, window)));
  EXPECT(ints[0] == rank && ints[1] == 0 && ints[3] == 0);
  MPI_Win_unlock_all(window);
  MPI_Type_free(&gapped);
  MPI_Op_free(&own_operator);
}

// One datatype reaches two regions, across a gap that is not attached.
void check_attaching() {
  int ints[3]{1, 2, 3};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_attach(window, &ints[0], sizeof(int));
  MPI_Win_attach(window, &ints[2], sizeof(int));
  EXPECT_CLASS(MPI_ERR_RMA_ATTACH, MPI_Win_attach(window, &ints[1], 2 * sizeof(int)));
  EXPECT_CLASS(MPI_ERR_BASE, MPI_Win_detach(window, &ints[1]));
  MPI_Aint address = 0;
  MPI_Get_address(ints, &address);
  MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, world,
                       MPI_STATUS_IGNORE);
  MPI_Datatype ends = every_other_int(2);
  int found[2]{};
  const auto get_ends = [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(found, 2, MPI_INT, next_rank(), address, 1, ends, window, &request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
  };
  MPI_Win_lock_all(0, window);
  EXPECT(get_ends() == MPI_SUCCESS && found[0] == 1 && found[1] == 3);
  MPI_Barrier(world);
  MPI_Win_detach(window, &ints[2]);
  MPI_Barrier(world);
  EXPECT_CLASS(MPI_ERR_RMA_RANGE, get_ends());
  EXPECT_CLASS(MPI_SUCCESS, MPI_Win_unlock_all(window));
  MPI_Type_free(&ends);
  MPI_Win_free(&window);
}

void check_wrong_creation() {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Win window = MPI_WIN_NULL;
  void* base = nullptr;
  EXPECT_CLASS(MPI_ERR_SIZE, MPI_Win_allocate(-1, 1, MPI_INFO_NULL, world, &base, &window));
  EXPECT_CLASS(MPI_ERR_DISP, MPI_Win_create(&base, 8, 0, MPI_INFO_NULL, world, &window));
  const MPI_Aint bytes = rank == size - 1 ? MPI_Aint{1} << 60 : 8;
  EXPECT_CLASS(MPI_ERR_NO_MEM, MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, world, &base, &window));
  EXPECT_CLASS(all_flavors().back() == Flavor::shared ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED,
               MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, world, &base, &window));
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}

}  // namespace

void check_mistakes() {
  check_wrong_creation();
  for (const Flavor flavor : all_flavors()) {
    const IntWindow window(flavor, 4);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    check_wrong_epochs(window);
    check_wrong_operations(window);
    EXPECT(flavor == Flavor::dynamic ||
           class_of(MPI_Win_attach(window, &rank, 1)) == MPI_ERR_RMA_FLAVOR);
  }
  check_attaching();
}
