// The data of messages, however it is laid out and received.
#include <sys/resource.h>

#include <algorithm>

#include "cases.hpp"

namespace {

// A buffer of ints with or without gaps.
class Layout {
 public:
  Layout(const Ints& values, bool has_gaps)
      : has_gaps_(has_gaps), memory_(has_gaps ? spread(values) : values) {
    const int count = static_cast<int>(values.size());
    MPI_Type_vector(count, 1, has_gaps ? 2 : 1, MPI_INT, &type);
    MPI_Type_commit(&type);
  }
  int* data() { return memory_.data(); }
  bool holds(const Ints& values) const { return memory_ == (has_gaps_ ? spread(values) : values); }

  MPI_Datatype type = MPI_DATATYPE_NULL;

 private:
  bool has_gaps_;
  Ints memory_;
};

void pass_message(int count, int peer, bool sender_has_gaps, bool receiver_has_gaps,
                  bool is_expected) {
  Layout sent(counting(count, rank), sender_has_gaps);
  // The last two are not written.
  Layout received(Ints(count + 2, -2), receiver_has_gaps);
  MPI_Request requests[2];
  if (is_expected) MPI_Irecv(received.data(), 1, received.type, peer, 3, world, &requests[0]);
  MPI_Barrier(world);
  MPI_Isend(sent.data(), 1, sent.type, peer, 3, world, &requests[1]);
  if (!is_expected) {
    MPI_Probe(peer, 3, world, MPI_STATUS_IGNORE);
    MPI_Irecv(received.data(), 1, received.type, peer, 3, world, &requests[0]);
  }
  MPI_Type_free(&sent.type);
  MPI_Type_free(&received.type);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  Ints wanted = counting(count, peer);
  wanted.resize(count + 2, -2);
  EXPECT(received.holds(wanted) && count_in(statuses[0], MPI_INT) == count);
}

const Case every_layout_meets_every_other("transfers", [] {
  for (const int count : kCounts) {
    for (int ways = 0; ways < 16; ++ways) {
      pass_message(count, (ways & 1) != 0 ? rank : other_rank(), (ways & 2) != 0, (ways & 4) != 0,
                   (ways & 8) != 0);
    }
  }
});

const Case a_long_message_fills_a_scattered_buffer_and_no_more("transfers", [] {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  for (const int count : kCounts) {
    const Ints sent = counting(count + 5, 0);
    Layout received(Ints(count), true);
    const int code = MPI_Sendrecv(sent.data(), count + 5, MPI_INT, other_rank(), 0, received.data(),
                                  1, received.type, other_rank(), 0, world, MPI_STATUS_IGNORE);
    EXPECT(class_of(code) == MPI_ERR_TRUNCATE && received.holds(counting(count, 0)));
    MPI_Type_free(&received.type);
  }
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
});

const Case a_matched_message_is_hidden_from_other_receives("transfers", [] {
  for (const int count : kCounts) {
    const Ints sent[2] = {counting(count, 1), counting(count, 2)};
    MPI_Request requests[3];
    for (const int index : {0, 1})
      MPI_Isend(sent[index].data(), count, MPI_INT, other_rank(), 7, world, &requests[index]);
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &message, &status);
    EXPECT(status.MPI_SOURCE == other_rank() && count_in(status, MPI_INT) == count);
    EXPECT(receive_ints(count, 7) == sent[1]);
    Layout first(Ints(count), true);
    MPI_Imrecv(first.data(), 1, first.type, &message, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EXPECT(first.holds(sent[0]) && message == MPI_MESSAGE_NULL);
    MPI_Type_free(&first.type);
  }
  int flag = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Improbe(MPI_PROC_NULL, 0, world, &flag, &message, &status);
  EXPECT(flag == 1 && message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(nullptr, 0, MPI_INT, &message, &status);
  EXPECT(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL);
});

const Case exchanges_pass_both_messages("transfers", [] {
  for (const int count : kCounts) {
    Layout data(counting(count, rank), true);
    Ints copy(count);
    MPI_Request request;
    MPI_Status status;
    MPI_Isendrecv(data.data(), 1, data.type, other_rank(), rank, copy.data(), count, MPI_INT,
                  other_rank(), MPI_ANY_TAG, world, &request);
    for (int flag = 0; flag == 0;) MPI_Test(&request, &flag, &status);
    EXPECT(copy == counting(count, other_rank()) && status.MPI_TAG == other_rank());
    MPI_Isendrecv_replace(data.data(), 1, data.type, other_rank(), 0, other_rank(), 0, world,
                          &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(data.holds(copy));
    // A shift along a line, where each rank has one end.
    MPI_Sendrecv_replace(data.data(), 1, data.type, rank == 0 ? 1 : MPI_PROC_NULL, 0,
                         rank == 0 ? MPI_PROC_NULL : 0, 0, world, &status);
    EXPECT(data.holds(counting(count, 1)) && status.MPI_SOURCE == (rank == 0 ? MPI_PROC_NULL : 0));
    MPI_Type_free(&data.type);
  }
});

const Case an_intercommunicator_has_remote_ranks("transfers", [] {
  MPI_Comm both = make_intercomm();
  for (const int source : {0, int{MPI_ANY_SOURCE}}) {
    MPI_Send(&rank, 1, MPI_INT, 0, 4, both);
    MPI_Status status;
    MPI_Probe(source, 4, both, &status);
    EXPECT(status.MPI_SOURCE == 0);
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, source, 4, both, &status);
    EXPECT(status.MPI_SOURCE == 0 && value == other_rank());
  }
  MPI_Comm_free(&both);
});

long peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

const Case a_huge_strided_message_is_never_packed_whole("memory", [] {
  constexpr int kBlockBytes = 500;
  constexpr int kBlocks = 128 << 10;
  constexpr int kBytes = kBlocks * kBlockBytes;
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(kBlocks, kBlockBytes, kBlockBytes + 12, MPI_CHAR, &strided);
  MPI_Type_commit(&strided);
  std::vector<char> data(std::size_t{kBlocks} * (kBlockBytes + 12), rank == 0 ? 'a' : 'b');
  const long before_bytes = peak_memory_bytes();
  if (rank == 0) {
    MPI_Send(data.data(), 1, strided, 1, 0, world);
    std::fill(data.begin(), data.end(), 'c');
    MPI_Send(data.data(), kBytes, MPI_CHAR, 1, 0, world);
  }
  for (const char sent : {'a', 'c'}) {
    if (rank == 0) break;
    MPI_Recv(data.data(), 1, strided, 0, 0, world, MPI_STATUS_IGNORE);
    EXPECT(data.front() == sent && data.end()[-13] == sent && data.end()[-12] == 'b');
  }
  EXPECT(peak_memory_bytes() - before_bytes < kBytes / 8);
  MPI_Type_free(&strided);
});

}  // namespace
