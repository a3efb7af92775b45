// What a loss and a revocation do to each kind of message.
#include <algorithm>

#include "tests/bindings/mpi/recovery/cases.hpp"

namespace {

constexpr int kLongCount = 1 << 18;  // announced on every transport

int send_int(int value, int peer, int tag, MPI_Comm comm = world) {
  return MPI_Send(&value, 1, MPI_INT, peer, tag, comm);
}

int receive_int(int& value, int peer, int tag, MPI_Comm comm = world) {
  return MPI_Recv(&value, 1, MPI_INT, peer, tag, comm, MPI_STATUS_IGNORE);
}

int wait_for(MPI_Request& request) { return MPI_Wait(&request, MPI_STATUS_IGNORE); }

void check_lost_peer(std::vector<int>& data) {
  int value = 0;
  int flag = 0;
  EXPECT(receive_int(value, 3, 1) == MPI_SUCCESS && value == 33);
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED,
               MPI_Recv(data.data(), kLongCount, MPI_INT, 3, 2, world, MPI_STATUS_IGNORE));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, receive_int(value, 3, 1));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, send_int(0, 3, 1));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Probe(3, 1, world, MPI_STATUS_IGNORE));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED,
               MPI_Iprobe(MPI_ANY_SOURCE, 9, world, &flag, MPI_STATUS_IGNORE));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, receive_int(value, MPI_ANY_SOURCE, 9));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED,
               MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_ANY_SOURCE, 9, world,
                                    MPI_STATUS_IGNORE));
  EXPECT(lost_members_of(world) == std::vector{3});
}

void check_pending_receive(MPI_Request& request, const int& value) {
  int flag = 1;
  int index = -1;
  int acknowledged = 0;
  MPI_Status status{};
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED_PENDING, wait_for(request));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Test(&request, &flag, &status));
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED_PENDING, MPI_Waitany(1, &request, &index, &status));
  EXPECT_CLASS(MPI_ERR_IN_STATUS, MPI_Waitall(1, &request, &status));
  EXPECT(flag == 0 && index == 0 && status.MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
  EXPECT(MPIX_Comm_ack_failed(world, 0, &acknowledged) == MPI_SUCCESS && acknowledged == 0);
  EXPECT(MPIX_Comm_ack_failed(world, size, &acknowledged) == MPI_SUCCESS && acknowledged == 1);
  EXPECT(MPI_Test(&request, &flag, &status) == MPI_SUCCESS && flag == 0);
  EXPECT(send_int(0, 1, 4) == MPI_SUCCESS);
  EXPECT(MPI_Wait(&request, &status) == MPI_SUCCESS && status.MPI_SOURCE == 1 && value == 11);
}

}  // namespace

void check_messages_after_loss() {
  std::vector<int> data(kLongCount, rank);
  int value = 0;
  MPI_Request requests[4] = {};
  if (rank == 3) {
    send_int(33, 0, 1);
    MPI_Isend(data.data(), kLongCount, MPI_INT, 0, 2, world, requests);
    send_int(0, 0, 3);
  } else if (rank == 0) {
    receive_int(value, 3, 3);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 5, world, &requests[0]);
    MPI_Irecv(data.data(), 1, MPI_INT, 3, 6, world, &requests[1]);
    MPI_Issend(&size, 1, MPI_INT, 3, 6, world, &requests[2]);
    MPI_Precv_init(&data[1], 1, 1, MPI_INT, 3, 6, world, MPI_INFO_NULL, &requests[3]);
    MPI_Start(&requests[3]);
  }
  meet();
  if (rank == 3) die();

  if (rank == 0) {
    for (const int index : {1, 2, 3}) EXPECT_CLASS(MPIX_ERR_PROC_FAILED, wait_for(requests[index]));
    MPI_Request_free(&requests[3]);
    check_lost_peer(data);
    check_pending_receive(requests[0], value);
  } else if (rank == 1) {
    EXPECT(receive_int(value, 0, 4) == MPI_SUCCESS);
    EXPECT(send_int(11, 0, 5) == MPI_SUCCESS);
  }

  await_losses(1);
  std::ranges::fill(data, rank);
  EXPECT(MPI_Sendrecv_replace(data.data(), kLongCount, MPI_INT, (rank + 1) % 3, 7, (rank + 2) % 3,
                              7, world, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(std::ranges::count(data, (rank + 2) % 3) == kLongCount);
}

// Nobody is lost, and all ranks but the first are in calls that could never end.
void check_revocation() {
  std::vector<int> data(kLongCount, rank);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  MPI_Request persistent = MPI_REQUEST_NULL;
  MPI_Barrier_init(comm, MPI_INFO_NULL, &persistent);
  MPI_Request request = MPI_REQUEST_NULL;
  int value = 0;
  int flag = 1;
  if (rank == 1) MPI_Isend(data.data(), kLongCount, MPI_INT, 0, 1, comm, &request);
  if (rank == 2) MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &request);
  if (rank == 3)
    MPI_Iallreduce(MPI_IN_PLACE, data.data(), kLongCount, MPI_INT, MPI_SUM, comm, &request);
  if (rank != 0) MPI_Start(&persistent);
  MPI_Message matched = MPI_MESSAGE_NULL;
  if (rank == 0) MPI_Mprobe(1, 1, comm, &matched, MPI_STATUS_IGNORE);
  EXPECT(MPIX_Comm_is_revoked(comm, &flag) == MPI_SUCCESS && flag == 0);
  meet();

  if (rank == 0) {
    EXPECT(MPIX_Comm_revoke(comm) == MPI_SUCCESS);
  } else {
    EXPECT_CLASS(MPIX_ERR_REVOKED, wait_for(request));
    EXPECT_CLASS(MPIX_ERR_REVOKED, wait_for(persistent));
  }
  meet(comm);
  if (rank == 0) {
    EXPECT_CLASS(MPIX_ERR_REVOKED,
                 MPI_Mrecv(data.data(), kLongCount, MPI_INT, &matched, MPI_STATUS_IGNORE));
  }
  EXPECT(MPIX_Comm_is_revoked(comm, &flag) == MPI_SUCCESS && flag == 1);
  EXPECT_CLASS(MPIX_ERR_REVOKED, send_int(0, next_rank(), 2, comm));
  EXPECT_CLASS(MPIX_ERR_REVOKED, receive_int(value, previous_rank(), 2, comm));
  EXPECT_CLASS(MPIX_ERR_REVOKED, MPI_Bcast(&value, 1, MPI_INT, 0, comm));

  MPI_Comm fresh = MPI_COMM_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &all);
  EXPECT_CLASS(MPIX_ERR_REVOKED, MPI_Comm_create_group(comm, all, 1, &fresh));
  MPI_Group_free(&all);
  EXPECT(MPIX_Comm_shrink(comm, &fresh) == MPI_SUCCESS && size_of(fresh) == size);
  EXPECT(MPI_Request_free(&persistent) == MPI_SUCCESS && MPI_Comm_free(&comm) == MPI_SUCCESS);
  std::ranges::fill(data, rank);
  EXPECT(MPI_Sendrecv_replace(data.data(), kLongCount, MPI_INT, next_rank(), 1, previous_rank(), 1,
                              fresh, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(std::ranges::count(data, previous_rank()) == kLongCount);
}
