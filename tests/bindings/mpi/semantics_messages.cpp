#include <thread>
#include <vector>

#include "expect.hpp"

namespace {

void wildcards_keep_each_senders_order() {
  constexpr int kMessages = 12;
  constexpr int kLong = 40000;  // long and short messages travel differently
  std::vector<std::vector<int>> sent;
  std::vector<MPI_Request> requests(kMessages);
  for (int index = 0; index < kMessages; ++index) {
    const auto& message = sent.emplace_back(index % 3 == 0 ? kLong : 1, index);
    MPI_Isend(message.data(), static_cast<int>(message.size()), MPI_INT, 0, index % 2, world,
              &requests[index]);
  }
  std::vector<int> next(size);
  for (int taken = 0; rank == 0 && taken < size * kMessages; ++taken) {
    MPI_Status probed;
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &probed);
    std::vector<int> message(count_in(probed, MPI_INT));
    MPI_Recv(message.data(), static_cast<int>(message.size()), MPI_INT, probed.MPI_SOURCE,
             MPI_ANY_TAG, world, &status);
    const int index = next[status.MPI_SOURCE]++;
    EXPECT(message == sent[index] && status.MPI_TAG == index % 2);
  }
  MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
}

void small_sends_need_no_receive_and_tags_select() {
  for (const int tag : {1, 2, 32767}) MPI_Send(&tag, 1, MPI_INT, next_rank(), tag, world);
  for (const int tag : {32767, 1, 2}) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, previous_rank(), tag, world, MPI_STATUS_IGNORE);
    EXPECT(value == tag);
  }
}

void a_synchronous_send_waits_for_its_receive() {
  MPI_Request request;
  MPI_Issend(&rank, 1, MPI_INT, next_rank(), 0, world, &request);
  int flag = 0;
  MPI_Status status;
  while (flag == 0) MPI_Iprobe(previous_rank(), 0, world, &flag, &status);
  MPI_Barrier(world);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  EXPECT(flag == 0);
  MPI_Barrier(world);
  int value = -1;
  MPI_Recv(&value, 1, MPI_INT, previous_rank(), 0, world, MPI_STATUS_IGNORE);
  while (flag == 0) MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);
  EXPECT(value == previous_rank() && request == MPI_REQUEST_NULL);
}

void null_ranks_and_null_requests_complete_at_once() {
  int value = 7;
  MPI_Status status;
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, world, &status);
  EXPECT(value == 7 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
  EXPECT(count_in(status, MPI_INT) == 0);
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world, &requests[1]);
  int index = 0;
  int flag = 0;
  MPI_Waitany(2, requests, &index, &status);
  EXPECT(index == 1);
  MPI_Testany(2, requests, &index, &flag, &status);
  EXPECT(index == MPI_UNDEFINED && flag == 1);
  MPI_Testsome(2, requests, &flag, &index, MPI_STATUSES_IGNORE);
  EXPECT(flag == MPI_UNDEFINED);
  MPI_Wait(&requests[0], &status);
  EXPECT(status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);
}

void a_cancelled_receive_takes_nothing() {
  int value = -1;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 5, world, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  int cancelled = 0;
  MPI_Test_cancelled(&status, &cancelled);
  EXPECT(cancelled == 1 && value == -1);
  MPI_Barrier(world);
  MPI_Sendrecv(&rank, 1, MPI_INT, next_rank(), 5, &value, 1, MPI_INT, MPI_ANY_SOURCE, 5, world,
               &status);
  MPI_Test_cancelled(&status, &cancelled);
  EXPECT(cancelled == 0 && value == previous_rank());
}

void persistent_requests_outlive_their_type_and_communicator() {
  MPI_Comm comm;
  MPI_Comm_dup(world, &comm);
  MPI_Datatype type = every_other_int(2);
  int sent[3] = {};
  int received[3] = {};
  MPI_Request requests[2];
  MPI_Recv_init(received, 1, type, previous_rank(), 0, comm, &requests[0]);
  MPI_Send_init(sent, 1, type, next_rank(), 0, comm, &requests[1]);
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  for (int round = 1; round <= 3; ++round) {
    sent[0] = sent[1] = round;
    sent[2] = rank;
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(received[0] == round && received[1] == 0 && received[2] == previous_rank());
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

void freed_requests_still_complete() {
  constexpr int kMessages = 50;
  MPI_Datatype type = every_other_int(2);
  int received[kMessages][3] = {};
  static const int sent[2] = {3, 4};
  MPI_Request request;
  for (auto& slot : received) {
    MPI_Irecv(slot, 1, type, previous_rank(), 0, world, &request);
    MPI_Request_free(&request);
  }
  MPI_Type_free(&type);
  MPI_Barrier(world);
  for (int index = 0; index < kMessages; ++index) {
    MPI_Isend(sent, 2, MPI_INT, next_rank(), 0, world, &request);
    MPI_Request_free(&request);
    MPI_Issend(sent, 1, MPI_INT, next_rank(), 1, world, &request);
    MPI_Request_free(&request);
  }
  // Each of these follows a message for a freed receive, and so shows that it has arrived.
  for (int index = 0; index < kMessages; ++index) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, previous_rank(), 1, world, MPI_STATUS_IGNORE);
    EXPECT(value == 3);
  }
  for (const auto& slot : received) EXPECT(slot[0] == 3 && slot[2] == 4);
}

void long_messages_pass_when_buffered_or_replaced() {
  constexpr int kCount = 100000;
  std::vector<char> room(kCount * sizeof(int) + MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(room.data(), static_cast<int>(room.size()));
  std::vector<int> message(kCount, rank);
  MPI_Bsend(message.data(), kCount, MPI_INT, next_rank(), 0, world);
  MPI_Recv(message.data(), kCount, MPI_INT, previous_rank(), 0, world, MPI_STATUS_IGNORE);
  EXPECT(message == std::vector<int>(kCount, previous_rank()));
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&address, &bytes);
  EXPECT(address == room.data() && bytes == static_cast<int>(room.size()));
  MPI_Sendrecv_replace(message.data(), kCount, MPI_INT, previous_rank(), 0, next_rank(), 0, world,
                       MPI_STATUS_IGNORE);
  EXPECT(message == std::vector<int>(kCount, rank));
}

void a_blocked_call_advances_other_requests() {
  std::vector<int> values(50000, 1);
  int root_value = rank;
  MPI_Request requests[3];
  MPI_Iallreduce(MPI_IN_PLACE, values.data(), 50000, MPI_INT, MPI_SUM, world, &requests[0]);
  MPI_Ibcast(&root_value, 1, MPI_INT, size - 1, world, &requests[1]);
  MPI_Ibarrier(world, &requests[2]);
  if (rank > 0) MPI_Recv(nullptr, 0, MPI_INT, rank - 1, 0, world, MPI_STATUS_IGNORE);
  for (const int index : {2, 1, 0}) MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
  if (rank + 1 < size) MPI_Ssend(nullptr, 0, MPI_INT, rank + 1, 0, world);
  EXPECT(root_value == size - 1 && values == std::vector<int>(50000, size));
}

void work_as_thread(int thread, MPI_Comm own) {
  for (int round = 0; round < 20; ++round) {
    int value = -1;
    const int sent = 1000 * thread + round;
    MPI_Request requests[2];
    MPI_Irecv(&value, 1, MPI_INT, previous_rank(), thread, world, &requests[0]);
    MPI_Isend(&sent, 1, MPI_INT, next_rank(), thread, world, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, own);
    EXPECT(value == sent * size);
    if (round % 10 == 0) {
      MPI_Comm copy;
      MPI_Comm_dup(own, &copy);
      MPI_Comm_free(&own);
      own = copy;
    }
  }
  MPI_Comm_free(&own);
}

}  // namespace

void check_messages() {
  for (const auto check :
       {wildcards_keep_each_senders_order, small_sends_need_no_receive_and_tags_select,
        a_synchronous_send_waits_for_its_receive, null_ranks_and_null_requests_complete_at_once,
        a_cancelled_receive_takes_nothing, persistent_requests_outlive_their_type_and_communicator,
        freed_requests_still_complete, long_messages_pass_when_buffered_or_replaced,
        a_blocked_call_advances_other_requests}) {
    check();
    MPI_Barrier(world);
  }
}

void check_threads() {
  // This receive blocks its thread until all the others are done.
  std::thread listener([] { MPI_Recv(nullptr, 0, MPI_INT, rank, 99, world, MPI_STATUS_IGNORE); });
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 3; ++thread) {
    MPI_Comm own;
    MPI_Comm_dup(world, &own);
    threads.emplace_back(work_as_thread, thread, own);
  }
  for (std::thread& thread : threads) thread.join();
  MPI_Send(nullptr, 0, MPI_INT, rank, 99, world);
  listener.join();
}
