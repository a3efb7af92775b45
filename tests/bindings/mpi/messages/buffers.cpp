// Buffered sends.
#include "cases.hpp"

namespace {

void send_buffered(int tag, MPI_Comm comm) {
  Ints sent = spread(counting(kLongCount, tag));
  MPI_Datatype type = every_other_int(kLongCount);
  MPI_Bsend(sent.data(), 1, type, 1, tag, comm);
  sent.assign(sent.size(), -1);
  MPI_Type_free(&type);
}

bool has_ended(MPI_Request request) {
  int flag = 0;
  MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  return flag != 0;
}

// The messages with tags 0, 1 and 2 use the buffers of a communicator, a session and the process.
void flush_each_buffer(MPI_Session session, MPI_Comm comm) {
  std::vector<char> room(sizeof(int) * kLongCount + MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
  send_buffered(1, comm);
  MPI_Comm_attach_buffer(comm, room.data(), static_cast<int>(room.size()));
  send_buffered(0, comm);
  send_buffered(2, world);
  MPI_Request flushes[3];
  MPI_Comm_iflush_buffer(comm, &flushes[0]);
  MPI_Session_iflush_buffer(session, &flushes[1]);
  MPI_Buffer_iflush(&flushes[2]);
  send_buffered(3, world);  // too late for those
  for (int tag = 0; tag < 3; ++tag) {
    EXPECT(!has_ended(flushes[tag]));
    MPI_Barrier(world);
    MPI_Wait(&flushes[tag], MPI_STATUS_IGNORE);
  }
  MPI_Comm_flush_buffer(comm);
  MPI_Session_flush_buffer(session);
  MPI_Barrier(world);
  MPI_Buffer_flush();
  await_signal("received");

  void* memory = nullptr;
  int bytes = -1;
  MPI_Comm_detach_buffer(comm, &memory, &bytes);
  EXPECT(memory == room.data() && bytes == std::ssize(room));
  MPI_Session_detach_buffer(session, &memory, &bytes);
  EXPECT(memory == MPI_BUFFER_AUTOMATIC && bytes == 0);
  MPI_Buffer_detach(&memory, &bytes);
}

const Case each_buffer_flushes_its_own_messages("buffers", [] {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "buffers", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  if (rank == 0) {
    flush_each_buffer(session, comm);
  } else {
    for (int tag = 0; tag < 4; ++tag) {
      MPI_Barrier(world);
      EXPECT(receive_ints(kLongCount, tag, tag < 2 ? comm : world) == counting(kLongCount, tag));
    }
    signal_peer("received");
  }
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
});

const Case a_message_outlives_its_communicator_and_its_sender("buffers", [] {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  if (rank == 0) {
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    send_buffered(0, comm);
    MPI_Comm_free(&comm);
    return signal_peer("freed");
  }
  MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
  await_signal("freed");
  EXPECT(receive_ints(kLongCount, 0, comm) == counting(kLongCount, 0));
  MPI_Comm_free(&comm);
});

}  // namespace
