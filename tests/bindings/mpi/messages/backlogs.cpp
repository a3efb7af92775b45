// Very many messages and requests at once. Work that grew with their square would take minutes.
#include <algorithm>
#include <random>

#include "cases.hpp"

namespace {

constexpr int kMany = 100'000;

Ints shuffled_tags() {
  Ints tags = counting(kMany, 0);
  std::shuffle(tags.begin(), tags.end(), std::mt19937(1));
  return tags;
}

void send_before_receiving(int messages, int count) {
  Ints data(count);
  for (data[0] = 0; data[0] < messages; ++data[0]) send_ints(data, 0);
  for (int number = 0; number < messages; ++number) EXPECT(receive_ints(count, 0)[0] == number);
}

const Case both_ranks_may_send_before_they_receive("sending_first", [] {
  send_before_receiving(kMany, 2);
  send_before_receiving(3000, 2048);
});

// Each synchronous send is announced, and its grant comes out of order too.
const Case receives_find_their_tags_among_many_messages("backlogs", [] {
  const Ints tags = shuffled_tags();
  std::vector<MPI_Request> requests(kMany, MPI_REQUEST_NULL);
  for (int index = 0; index < kMany && rank == 0; ++index)
    MPI_Issend(&tags[index], 1, MPI_INT, 1, tags[index], world, &requests[index]);
  Ints values(kMany);
  if (rank == 1) {
    MPI_Probe(0, tags.back(), world, MPI_STATUS_IGNORE);
    for (int tag = 0; tag < kMany; ++tag) {
      MPI_Irecv(&values[tag], 1, MPI_INT, tag % 2 == 0 ? 0 : MPI_ANY_SOURCE, tag, world,
                &requests[tag]);
    }
  }
  for (int flag = 0; flag == 0;) MPI_Testall(kMany, requests.data(), &flag, MPI_STATUSES_IGNORE);
  EXPECT(rank == 0 || values == counting(kMany, 0));
});

// A rank sends to itself, so that only one request at a time can end.
const Case waits_find_one_request_among_many("backlogs", [] {
  Ints values(kMany);
  std::vector<MPI_Request> requests(kMany);
  for (int tag = 0; tag < kMany; ++tag)
    MPI_Irecv(&values[tag], 1, MPI_INT, rank, tag, world, &requests[tag]);
  Ints indices(kMany);
  for (const int tag : shuffled_tags()) {
    if (tag % 10 == 0) {
      MPI_Cancel(&requests[tag]);
    } else {
      MPI_Send(&tag, 1, MPI_INT, rank, tag, world);
    }
    int count = 1;
    if (rank == 0) {
      MPI_Waitany(kMany, requests.data(), indices.data(), MPI_STATUS_IGNORE);
    } else {
      MPI_Waitsome(kMany, requests.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
    }
    EXPECT(count == 1 && indices[0] == tag && values[tag] == (tag % 10 == 0 ? 0 : tag));
  }
  MPI_Waitany(kMany, requests.data(), indices.data(), MPI_STATUS_IGNORE);
  EXPECT(indices[0] == MPI_UNDEFINED);
});

}  // namespace
