#include <algorithm>
#include <numeric>

#include "tests/bindings/mpi/processes/cases.hpp"

namespace {

constexpr int kLongCount = 200'000;  // past every limit on eager messages

int sum_below(int count) { return count * (count - 1) / 2; }

void exchange_with_all(MPI_Comm comm, int peers, int count) {
  const int own = rank_in(comm);
  std::vector<std::vector<int>> sent, received;
  std::vector<MPI_Request> requests;
  for (int peer = 0; peer < peers; ++peer) {
    int* out = sent.emplace_back(count).data();
    std::iota(out, out + count, 1000 * own + peer);
    MPI_Isend(out, count, MPI_INT, peer, 7, comm, &requests.emplace_back());
    MPI_Irecv(received.emplace_back(count).data(), count, MPI_INT, peer, 7, comm,
              &requests.emplace_back());
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  for (int peer = 0; peer < peers; ++peer) {
    EXPECT(received[peer].front() == 1000 * peer + own);
    EXPECT(received[peer].back() == 1000 * peer + own + count - 1);
  }
}

void check_sum_of_ranks(MPI_Comm comm, int contributors, int count = 1) {
  const std::vector<int> own(count, rank_in(comm));
  std::vector<int> sums(count);
  MPI_Allreduce(own.data(), sums.data(), count, MPI_INT, MPI_SUM, comm);
  EXPECT(std::ranges::count(sums, sum_below(contributors)) == count);
}

// The even ranks make a communicator from their group alone, and then one with the odd ranks.
void exercise_groups(MPI_Comm comm) {
  const int own = rank_in(comm);
  const int members = size_of(comm);
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &all);
  MPI_Group halves[2];
  for (const int half : {0, 1}) {
    int range[1][3]{{half, members - 1, 2}};
    MPI_Group_range_incl(all, 1, range, &halves[half]);
  }
  for (int round = 0; round < 2; ++round) {
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Comm_create_from_group(halves[own % 2], "half", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    EXPECT(rank_in(made) == own / 2);
    check_sum_of_ranks(made, size_of(made));
    MPI_Comm_free(&made);
    MPI_Intercomm_create_from_groups(halves[own % 2], 0, halves[1 - own % 2], 0, "both",
                                     MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    check_sum_of_ranks(made, remote_size_of(made));
    MPI_Comm_free(&made);
  }
  MPI_Group of_world = MPI_GROUP_NULL;
  MPI_Comm_group(world, &of_world);
  int translated = 0;
  MPI_Group_translate_ranks(all, 1, &own, of_world, &translated);
  EXPECT(translated == rank);
  for (MPI_Group group : {all, halves[0], halves[1], of_world}) MPI_Group_free(&group);
}

}  // namespace

void exercise_intercomm(MPI_Comm intercomm) {
  const int peers = remote_size_of(intercomm);
  for (const int count : {1, kLongCount}) exchange_with_all(intercomm, peers, count);
  check_sum_of_ranks(intercomm, peers);
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(intercomm, &copy);
  exchange_with_all(copy, peers, 3);
  MPI_Comm_free(&copy);
}

void exercise_intracomm(MPI_Comm comm) {
  const int own = rank_in(comm);
  const int members = size_of(comm);
  exchange_with_all(comm, members, 5);
  for (const int count : {1, kLongCount}) check_sum_of_ranks(comm, members, count);

  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(comm, own % 2, -own, &half);
  EXPECT(rank_in(half) == (members - 1 - own) / 2);
  check_sum_of_ranks(half, size_of(half));
  const int other_leader = members - 1 - (members - own) % 2;
  MPI_Comm halves = MPI_COMM_NULL;
  MPI_Intercomm_create(half, 0, comm, other_leader, 3, &halves);
  EXPECT(size_of(halves) + remote_size_of(halves) == members);
  exchange_with_all(halves, remote_size_of(halves), 2);
  MPI_Comm_free(&halves);
  MPI_Comm_free(&half);
  exercise_groups(comm);
}

void exercise_window_and_file(MPI_Comm comm, const std::string& path) {
  const int own = rank_in(comm);
  const int members = size_of(comm);
  const int next = (own + 1) % members;
  int* cells = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &cells, &window);
  cells[0] = cells[1] = 0;
  MPI_Win_fence(0, window);
  MPI_Put(&own, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  EXPECT(cells[0] == (own + members - 1) % members);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Accumulate(&own, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_unlock(0, window);
  MPI_Barrier(comm);
  int sum = 0;
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Get(&sum, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
  MPI_Win_unlock(0, window);
  EXPECT(sum == sum_below(members));
  MPI_Win_free(&window);

  MPI_File file = MPI_FILE_NULL;
  EXPECT(MPI_File_open(comm, path.c_str(), MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                       &file) == MPI_SUCCESS);
  const char letter = static_cast<char>('a' + own);
  EXPECT(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(MPI_File_write_at_all(file, 2 * members - 1 - own, &letter, 1, MPI_CHAR,
                               MPI_STATUS_IGNORE) == MPI_SUCCESS);
  MPI_File_close(&file);
}
