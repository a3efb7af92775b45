// Collectives that overlap each other, the program's messages and the freeing of their arguments.
#include <array>

#include "fixtures.hpp"

namespace {

void add_strided(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  for (int index = 0; index < 2 * *count; index += 2)
    static_cast<int*>(inout)[index] += static_cast<int*>(in)[index];
}

void persistent_calls_start_in_any_order() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
  MPI_Type_commit(&type);
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(add_strided, 1, &op);
  std::array<int, 4> sum{};
  int message = 0;
  std::array<MPI_Request, 3> requests{};
  MPI_Allreduce_init(MPI_IN_PLACE, sum.data(), 2, type, op, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Bcast_init(&message, 1, MPI_INT, size - 1, comm, MPI_INFO_NULL, &requests[1]);
  MPI_Barrier_init(comm, MPI_INFO_NULL, &requests[2]);
  MPI_Op_free(&op);
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
  for (int round = 0; round < 20; ++round) {
    sum = {round, -1, 1, -1};
    message = rank + round;
    for (int step = 0; step < 3; ++step) MPI_Start(&requests[(rank + round + step) % 3]);
    MPI_Waitall(3, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT((sum == std::array{round * size, -1, size, -1}));
    EXPECT(message == size - 1 + round);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

// Ranks wait for them in different orders, while a receive of the program's would take any message.
void calls_between_groups_overlap() {
  constexpr int kCalls = 12;
  MPI_Comm comm = make_intercomm();
  int peers = 0;
  MPI_Comm_remote_size(comm, &peers);
  int stray = 0;
  MPI_Request wildcard = MPI_REQUEST_NULL;
  MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &wildcard);
  std::array<int, kCalls> mine{};
  std::array<int, kCalls> sums{};
  std::array<MPI_Request, kCalls> requests{};
  for (int call = 0; call < kCalls; ++call) {
    mine[call] = call;
    MPI_Iallreduce(&mine[call], &sums[call], 1, MPI_INT, MPI_SUM, comm, &requests[call]);
  }
  for (int step = 0; step < kCalls; ++step) {
    const int call = (5 * rank + 7 * step) % kCalls;
    MPI_Wait(&requests[call], MPI_STATUS_IGNORE);
    EXPECT(sums[call] == call * peers);
  }
  MPI_Status status;
  int is_cancelled = 0;
  MPI_Cancel(&wildcard);
  MPI_Wait(&wildcard, &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  EXPECT(is_cancelled == 1);
  MPI_Comm_free(&comm);
}

void a_call_that_is_known_to_have_ended_may_be_freed() {
  int sum = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world, &request);
  for (int has_ended = 0; has_ended == 0;)
    MPI_Request_get_status(request, &has_ended, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  EXPECT(request == MPI_REQUEST_NULL && sum == size);
}

void errors_leave_the_communicator_usable() {
  const int periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(world, 1, &size, &periodic, 0, &ring);
  MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
  const std::array<int, 2> sent{rank, rank};
  std::array<int, 2> got{};
  EXPECT(class_of(MPI_Neighbor_allgather(sent.data(), 2, MPI_INT, got.data(), 1, MPI_INT, ring)) ==
         MPI_ERR_TRUNCATE);
  EXPECT(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got.data(), 1, MPI_INT, ring) == MPI_SUCCESS);
  EXPECT((got == std::array{previous_rank(), next_rank()}));
  MPI_Comm_free(&ring);

  MPI_Comm comm = make_intercomm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  EXPECT(class_of(MPI_Scan(&rank, got.data(), 1, MPI_INT, MPI_SUM, comm)) == MPI_ERR_COMM);
  EXPECT(class_of(MPI_Bcast(got.data(), 1, MPI_INT, size, comm)) == MPI_ERR_ROOT);
  EXPECT(class_of(MPI_Allreduce(MPI_IN_PLACE, got.data(), 1, MPI_INT, MPI_SUM, comm)) ==
         MPI_ERR_BUFFER);
  EXPECT(class_of(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got.data(), 1, MPI_INT, comm)) ==
         MPI_ERR_TOPOLOGY);
  EXPECT(MPI_Barrier(comm) == MPI_SUCCESS);
  MPI_Comm_free(&comm);
}

}  // namespace

void check_ordering() {
  persistent_calls_start_in_any_order();
  calls_between_groups_overlap();
  a_call_that_is_known_to_have_ended_may_be_freed();
  errors_leave_the_communicator_usable();
}
