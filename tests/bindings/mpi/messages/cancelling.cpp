// Cancelling sends.
#include "cases.hpp"

namespace {

using StartSend = int (*)(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

bool cancel(MPI_Request& request) {
  MPI_Status status;
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  int is_cancelled = 0;
  MPI_Test_cancelled(&status, &is_cancelled);
  return is_cancelled != 0;
}

// Its receiver is sure to answer in time.
const Case a_cancelled_send_to_oneself_is_gone("cancelling", [] {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (const StartSend start : {MPI_Isend, MPI_Issend, MPI_Ibsend}) {
    for (const int count : kCounts) {
      const Ints sent[3] = {counting(count, 0), counting(count, 1), counting(count, 2)};
      MPI_Request requests[3];
      for (const int index : {0, 1, 2})
        start(sent[index].data(), count, MPI_INT, rank, 0, world, &requests[index]);
      EXPECT(cancel(requests[1]));
      Ints received(count);
      for (const int index : {0, 2}) {
        MPI_Recv(received.data(), count, MPI_INT, rank, 0, world, MPI_STATUS_IGNORE);
        EXPECT(received == sent[index] && !cancel(requests[index]));
      }
    }
  }
  void* memory = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(&memory, &bytes);
});

const Case either_the_cancel_or_the_send_succeeds("cancelling", [] {
  for (const StartSend start : {MPI_Isend, MPI_Issend}) {
    for (const int count : kCounts) {
      Ints sent = counting(count, 5);
      MPI_Request request;
      start(sent.data(), count, MPI_INT, other_rank(), 0, world, &request);
      const int is_cancelled = cancel(request) ? 1 : 0;
      sent.assign(count, -1);
      send_ints({is_cancelled}, 1);
      if (receive_ints(1, 1)[0] == 0) EXPECT(receive_ints(count, 0) == counting(count, 5));
      send_ints({7}, 0);
      EXPECT(receive_ints(1, 0)[0] == 7);
    }
  }
});

const Case the_wait_needs_nothing_of_a_peer_that_computes("cancelling", [] {
  send_ints({0}, 2);  // brings the link up
  receive_ints(1, 2);
  if (rank == 1) {
    signal_peer("computing");
    await_signal("cancelled");
    for (const int count : {1, kLongCount}) EXPECT(receive_ints(count, 0) == counting(count, 5));
    return;
  }
  await_signal("computing");
  for (const int count : {1, kLongCount}) {
    Ints sent = spread(counting(count, 5));
    MPI_Datatype type = every_other_int(count);
    MPI_Request request;
    MPI_Issend(sent.data(), 1, type, 1, 0, world, &request);
    EXPECT(!cancel(request));
    sent.assign(sent.size(), -1);
    MPI_Type_free(&type);
  }
  signal_peer("cancelled");
});

}  // namespace
