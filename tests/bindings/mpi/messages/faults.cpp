// Programs that are wrong. A harmless fault comes several times, and must give the right result.
#include <cstring>

#include "cases.hpp"

namespace {

void pass_as(MPI_Datatype sent_type, int sent_count, MPI_Datatype received_type, int capacity) {
  const Ints sent = counting(8, 1);
  Ints received(8);
  MPI_Status status;
  MPI_Sendrecv(sent.data(), sent_count, sent_type, other_rank(), 5, received.data(), capacity,
               received_type, other_rank(), 5, world, &status);
  int type_bytes = 0;
  MPI_Type_size(sent_type, &type_bytes);
  EXPECT(count_in(status, MPI_BYTE) == sent_count * type_bytes);
  EXPECT(std::memcmp(sent.data(), received.data(), count_in(status, MPI_BYTE)) == 0);
}

const Case types_that_may_differ("legal_types", [] {
  const int lengths[] = {1, 1};
  const MPI_Aint offsets[] = {0, 4};
  const MPI_Datatype members[] = {MPI_INT, MPI_FLOAT};
  MPI_Datatype mixed = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths, offsets, members, &mixed);
  MPI_Type_commit(&mixed);
  pass_as(MPI_INT, 1, mixed, 1);
  pass_as(MPI_INT, 2, MPI_2INT, 1);
  pass_as(MPI_INT, 2, MPI_BYTE, 8);
  pass_as(MPI_PACKED, 8, MPI_DOUBLE, 1);
  pass_as(MPI_FLOAT, 0, MPI_INT, 1);
  MPI_Type_free(&mixed);
  MPI_Recv(nullptr, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE);

  int value = 0;
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, other_rank(), 0, world, &request);
  MPI_Barrier(world);
  MPI_Rsend(&rank, 1, MPI_INT, other_rank(), 0, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(value == other_rank());
});

const Case types_that_differ("types", [] {
  for (int time = 0; time < 3; ++time) pass_as(MPI_FLOAT, 2, MPI_INT, 2);
});

const Case a_null_type("null_type", [] {
  for (int tag = 0; tag < 3; ++tag) {
    MPI_Status status;
    MPI_Send(nullptr, 0, MPI_DATATYPE_NULL, other_rank(), tag, world);
    MPI_Recv(nullptr, 0, MPI_DATATYPE_NULL, other_rank(), MPI_ANY_TAG, world, &status);
    EXPECT(status.MPI_TAG == tag);
  }
});

const Case a_ready_send_that_is_early("ready", [] {
  for (int time = 0; time < 3; ++time) {
    MPI_Rsend(&time, 1, MPI_INT, other_rank(), 0, world);
    MPI_Probe(other_rank(), 0, world, MPI_STATUS_IGNORE);
    EXPECT(receive_ints(1, 0)[0] == time);
  }
});

const Case an_exchange_with_one_buffer("one_buffer", [] {
  for (const int count : kCounts) {
    Ints data = counting(count, rank);
    MPI_Sendrecv(data.data(), count, MPI_INT, other_rank(), 0, data.data(), count, MPI_INT,
                 other_rank(), 0, world, MPI_STATUS_IGNORE);
    EXPECT(data == counting(count, other_rank()));
  }
});

// They leave when their receiver is in MPI_Finalize, or about to be.
const Case messages_that_nobody_receives("unreceived", [] {
  if (rank == 1) return signal_peer("finalizing");
  await_signal("finalizing");
  send_ints({1, 2}, 8);
  static const Ints unwanted(kLongCount);
  MPI_Request request;
  MPI_Isend(unwanted.data(), kLongCount, MPI_INT, 1, 9, world, &request);
  MPI_Request_free(&request);
});

const Case a_cycle_of_probe_and_flush("stalled_probe", [] {
  if (rank == 0) {
    MPI_Message message = MPI_MESSAGE_NULL;
    return void(MPI_Mprobe(1, 4, world, &message, MPI_STATUS_IGNORE));
  }
  const Ints data(kLongCount);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(data.data(), kLongCount, MPI_INT, 0, 5, world);
  MPI_Buffer_flush();
});

const Case a_cycle_of_partitions_and_exchange("stalled_partitions", [] {
  int values[2] = {};
  MPI_Request request;
  if (rank == 0) {
    MPI_Precv_init(values, 2, 1, MPI_INT, 1, 4, world, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    return void(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  MPI_Psend_init(values, 2, 1, MPI_INT, 0, 4, world, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  MPI_Pready(0, request);
  MPI_Isendrecv_replace(&rank, 1, MPI_INT, 0, 5, 0, 5, world, &request);
  MPI_Waitany(1, &request, values, MPI_STATUS_IGNORE);
});

}  // namespace
