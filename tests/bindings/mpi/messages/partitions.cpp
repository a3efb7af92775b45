// Partitioned messages, from rank 0 to rank 1.
#include <algorithm>
#include <thread>

#include "cases.hpp"

namespace {

bool has_arrived(MPI_Request request, int partition) {
  int flag = 0;
  MPI_Parrived(request, partition, &flag);
  return flag != 0;
}

MPI_Request prepare_partitions(Ints& data, int partitions, int tag, MPI_Comm comm = world) {
  int is_inter = 0;
  MPI_Comm_test_inter(comm, &is_inter);
  const MPI_Count count = std::ssize(data) / partitions;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) {
    MPI_Psend_init(data.data(), partitions, count, MPI_INT, 1 - is_inter, tag, comm, MPI_INFO_NULL,
                   &request);
  } else {
    MPI_Precv_init(data.data(), partitions, count, MPI_INT, 0, tag, comm, MPI_INFO_NULL, &request);
  }
  return request;
}

// The sender has three partitions of a strided buffer, and the receiver two of a plain one.
void pass_in_thirds(int sixth) {
  Ints data(rank == 0 ? 12 * sixth : 6 * sixth);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) {
    MPI_Datatype padded = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &padded);
    MPI_Type_commit(&padded);
    MPI_Psend_init(data.data(), 3, MPI_Count{2} * sixth, padded, 1, 6, world, MPI_INFO_NULL,
                   &request);
    MPI_Type_free(&padded);
  } else {
    request = prepare_partitions(data, 2, 6);
  }
  for (int round = 0; round < 3; ++round) {
    const Ints wanted = counting(6 * sixth, round);
    MPI_Start(&request);
    if (rank == 0) {
      std::ranges::copy(spread(wanted), data.begin());
      const int last_two[] = {2, 1};
      MPI_Pready_list(2, last_two, request);
    } else {
      while (!has_arrived(request, 1)) std::this_thread::yield();
      EXPECT(!has_arrived(request, 0));
      EXPECT(std::equal(data.rbegin(), data.rbegin() + 3L * sixth, wanted.rbegin()));
    }
    MPI_Barrier(world);
    if (rank == 0) MPI_Pready(0, request);
    MPI_Status status;
    MPI_Wait(&request, &status);
    if (rank == 0) continue;
    EXPECT(data == wanted && has_arrived(request, 0));
    EXPECT(status.MPI_SOURCE == 0 && status.MPI_TAG == 6 && count_in(status, MPI_INT) == 6 * sixth);
  }
  MPI_Request_free(&request);
}

const Case the_ends_may_divide_a_message_differently("partitions", [] {
  for (const int sixth : {1, 700, 20'000}) pass_in_thirds(sixth);
});

const Case requests_pair_in_the_order_in_which_they_were_made("partitions", [] {
  MPI_Comm both = make_intercomm();
  Ints data[3] = {Ints(4, -rank), Ints(4, 1 - rank), Ints(4, 2 - 2 * rank)};
  MPI_Request requests[3];
  for (const int index : {0, 1, 2}) {
    requests[index] = prepare_partitions(data[index], 2, 0, both);
    if (index == 0) MPI_Request_free(&requests[0]);
  }
  int plain = -1;  // the same tag, and never a match for those
  MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &plain, 1, MPI_INT, 0, 0, both, MPI_STATUS_IGNORE);
  for (const int index : {2 - rank, 1 + rank}) {
    MPI_Start(&requests[index]);
    if (rank == 0) MPI_Pready_range(0, 1, requests[index]);
  }
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  EXPECT(plain == other_rank() && data[1] == Ints(4, 1) && data[2] == Ints(4, 2));
  for (const int index : {1, 2}) MPI_Request_free(&requests[index]);
  MPI_Comm_free(&both);
});

const Case wrong_uses_are_refused("partitions", [] {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  Ints data = rank == 0 ? counting(8, 0) : Ints(3);
  MPI_Request request = prepare_partitions(data, rank == 0 ? 4 : 1, 0, comm);
  EXPECT(class_of(MPI_Pready(0, request)) == MPI_ERR_REQUEST);
  MPI_Start(&request);
  if (rank == 0) {
    EXPECT(class_of(MPI_Pready(4, request)) == MPI_ERR_ARG);
    MPI_Pready_range(1, 3, request);
    EXPECT(class_of(MPI_Pready(1, request)) == MPI_ERR_ARG);
    MPI_Pready(0, request);
  }
  const int code = class_of(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(rank == 0 ? code == MPI_SUCCESS : code == MPI_ERR_TRUNCATE && data == counting(3, 0));
  MPI_Request_free(&request);
  MPI_Comm_free(&comm);
});

const Case the_null_rank_takes_and_gives_nothing("partitions", [] {
  int value = 7;
  MPI_Request requests[2];
  MPI_Psend_init(&value, 1, 1, MPI_INT, MPI_PROC_NULL, 0, world, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(&value, 1, 1, MPI_INT, MPI_PROC_NULL, 0, world, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Pready(0, requests[0]);
  EXPECT(has_arrived(requests[1], 0));
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  EXPECT(value == 7 && statuses[1].MPI_SOURCE == MPI_PROC_NULL);
  for (MPI_Request& request : requests) MPI_Request_free(&request);
});

const Case threads_mark_partitions_while_another_waits("threads", [] {
  constexpr int kEach = 30'000;
  Ints data(std::size_t{4} * kEach);
  MPI_Request request = prepare_partitions(data, 4, 0);
  MPI_Start(&request);
  std::vector<std::thread> threads;
  for (int partition = 0; partition < 4 && rank == 0; ++partition) {
    threads.emplace_back([&data, request, partition] {
      std::ranges::copy(counting(kEach, partition * kEach), data.begin() + long{kEach} * partition);
      MPI_Pready(partition, request);
    });
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (std::thread& thread : threads) thread.join();
  EXPECT(data == counting(4 * kEach, 0));
  MPI_Request_free(&request);
});

}  // namespace
