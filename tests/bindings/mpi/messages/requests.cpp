// Completing requests, their statuses and their errors.
#include <chrono>
#include <thread>

#include "cases.hpp"

namespace {

// The messages come at every stage of the receiver's way to sleep.
const Case a_late_message_is_listed_once("requests", [] {
  for (int delay_us = 0; delay_us < 3000; delay_us += 20) {
    MPI_Barrier(world);
    if (rank % 2 == 1) {
      std::this_thread::sleep_for(std::chrono::microseconds(delay_us));
      MPI_Send(nullptr, 0, MPI_INT, other_rank(), 0, world);
      continue;
    }
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Irecv(nullptr, 0, MPI_INT, other_rank(), 0, world, &requests[0]);
    int count = 0;
    int indices[2] = {-1, -1};
    MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    EXPECT(count == 1 && indices[0] == 0);
  }
});

const Case asking_leaves_requests_active("requests", [] {
  int values[2] = {-1, -1};
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  for (const int tag : {0, 1})
    MPI_Irecv(&values[tag], 1, MPI_INT, other_rank(), tag, world, &requests[1 + tag]);
  int flag = 1;
  int index = 0;
  MPI_Status statuses[3];
  MPI_Request_get_status_any(3, requests, &index, &flag, statuses);
  EXPECT(flag == 0 && index == MPI_UNDEFINED);
  MPI_Barrier(world);
  send_ints({11}, 1);
  int count = 0;
  int indices[3] = {};
  while (count == 0) MPI_Request_get_status_some(3, requests, &count, indices, statuses);
  EXPECT(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 1 && values[1] == 11);
  MPI_Request_get_status_all(3, requests, &flag, statuses);
  EXPECT(flag == 0);
  MPI_Barrier(world);
  send_ints({10}, 0);
  while (flag == 0) MPI_Request_get_status_all(3, requests, &flag, statuses);
  EXPECT(statuses[0].MPI_TAG == MPI_ANY_TAG && statuses[1].MPI_TAG == 0 && values[0] == 10);
  MPI_Waitsome(3, requests, &count, indices, statuses);
  EXPECT(count == 2 && statuses[1].MPI_TAG == 1 && requests[2] == MPI_REQUEST_NULL);
});

const Case a_status_can_be_filled_in("requests", [] {
  const int lengths[] = {2, 1, 3};
  const MPI_Aint offsets[] = {0, 8, 24};
  const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE_INT, MPI_SHORT};
  MPI_Datatype record = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, lengths, offsets, members, &record);
  const int bytes_of_elements[] = {0, 1, 2, 10, 14, 16, 18, 20, 21, 22, 30};
  MPI_Status status{};
  MPI_Status_set_cancelled(&status, 1);
  for (int elements = 0; elements < std::ssize(bytes_of_elements); ++elements) {
    MPI_Status_set_elements(&status, record, elements);
    EXPECT(count_in(status, MPI_BYTE) == bytes_of_elements[elements]);
  }
  MPI_Status_set_source(&status, 3);
  MPI_Status_set_tag(&status, 4);
  MPI_Status_set_error(&status, 5);
  Ints fields(4);
  MPI_Test_cancelled(&status, fields.data());
  MPI_Status_get_source(&status, &fields[1]);
  MPI_Status_get_tag(&status, &fields[2]);
  MPI_Status_get_error(&status, &fields[3]);
  EXPECT(fields == Ints({1, 3, 4, 5}));
  MPI_Type_free(&record);
});

// Notes its callbacks: query, free, and cancel before or after completion.
struct Work {
  Work() {
    const auto query = [](void* state, MPI_Status* status) {
      static_cast<Work*>(state)->calls += 'q';
      status->MPI_TAG = 42;
      return MPI_Status_set_elements(status, MPI_INT, 3);
    };
    const auto release = [](void* state) {
      static_cast<Work*>(state)->calls += 'f';
      return static_cast<Work*>(state)->free_code;
    };
    const auto cancel = [](void* state, int is_complete) {
      static_cast<Work*>(state)->calls += is_complete != 0 ? 'a' : 'b';
      return int{MPI_SUCCESS};
    };
    MPI_Grequest_start(query, release, cancel, this, &request);
  }

  MPI_Request request = MPI_REQUEST_NULL;
  std::string calls;
  int free_code = MPI_SUCCESS;
};

const Case a_generalized_request_calls_back_in_order("requests", [] {
  Work work;
  int flag = 1;
  MPI_Status status;
  MPI_Test(&work.request, &flag, &status);
  MPI_Cancel(&work.request);
  EXPECT(flag == 0 && work.calls == "b");
  MPI_Grequest_complete(work.request);
  MPI_Cancel(&work.request);
  MPI_Request_get_status(work.request, &flag, MPI_STATUS_IGNORE);
  MPI_Wait(&work.request, &status);
  EXPECT(work.calls == "baqqf" && status.MPI_TAG == 42 && count_in(status, MPI_INT) == 3);

  Work freed;
  MPI_Request copy = freed.request;
  MPI_Request_free(&freed.request);
  EXPECT(freed.calls.empty());
  MPI_Grequest_complete(copy);
  EXPECT(freed.calls == "f");

  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  Work failing;
  failing.free_code = MPI_ERR_IO;
  MPI_Grequest_complete(failing.request);
  EXPECT(class_of(MPI_Wait(&failing.request, &status)) == MPI_ERR_IO);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
});

Ints handled_classes;
void note_error(MPI_Comm* /*comm*/, int* code, ...) { handled_classes.push_back(class_of(*code)); }

// The handler of MPI_COMM_WORLD is fatal.
const Case errors_go_to_the_handler_of_their_request("requests", [] {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  for (const int count : {1, 2, 2}) send_ints(Ints(count), 0, comm);

  int values[2] = {};
  MPI_Request requests[2];
  MPI_Status statuses[2];
  for (const int index : {0, 1})
    MPI_Irecv(&values[index], 1, MPI_INT, other_rank(), 0, comm, &requests[index]);
  EXPECT(class_of(MPI_Start(requests)) == MPI_ERR_REQUEST);
  EXPECT(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
  EXPECT(statuses[0].MPI_ERROR == MPI_SUCCESS &&
         class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);

  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(other_rank(), 0, comm, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(values, -1, MPI_INT, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(values, 1, MPI_INT, &message, MPI_STATUS_IGNORE);

  MPI_Ibarrier(comm, requests);
  MPI_Cancel(requests);
  MPI_Request_free(requests);
  EXPECT(MPI_Wait(requests, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(handled_classes == Ints({MPI_ERR_REQUEST, MPI_ERR_TRUNCATE, MPI_ERR_COUNT,
                                  MPI_ERR_TRUNCATE, MPI_ERR_REQUEST, MPI_ERR_REQUEST}));
  MPI_Comm_free(&comm);
});

const Case another_thread_can_end_a_wait("threads", [] {
  // Long enough for the waiter to fall asleep.
  const auto soon = [] { std::this_thread::sleep_for(std::chrono::milliseconds(70)); };
  Work work;
  std::thread worker([&, request = work.request] {
    soon();
    MPI_Grequest_complete(request);
  });
  int index = -1;
  MPI_Waitany(1, &work.request, &index, MPI_STATUS_IGNORE);
  worker.join();
  EXPECT(index == 0 && work.calls == "qf");

  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Irecv(&index, 1, MPI_INT, MPI_ANY_SOURCE, 99, world, &receive);
  std::thread canceller([&, request = receive]() mutable {
    soon();
    MPI_Cancel(&request);
  });
  MPI_Status status;
  MPI_Wait(&receive, &status);
  canceller.join();
  int is_cancelled = 0;
  MPI_Test_cancelled(&status, &is_cancelled);
  EXPECT(is_cancelled == 1);
});

const Case threads_share_messages_by_matched_probes("threads", [] {
  constexpr int kEach = 200;
  std::vector<std::thread> threads;
  Ints times_seen(3 * kEach);
  threads.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&times_seen, thread] {
      for (int turn = 0; turn < kEach; ++turn) {
        send_ints(counting(thread * kEach + turn + 1, 0), 0);
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        MPI_Mprobe(other_rank(), 0, world, &message, &status);
        const int count = count_in(status, MPI_INT);
        Ints values(count);
        MPI_Mrecv(values.data(), count, MPI_INT, &message, MPI_STATUS_IGNORE);
        ++times_seen[values.back()];
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT(times_seen == Ints(3 * kEach, 1));
});

}  // namespace
