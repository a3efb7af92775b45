// communicators CASE: the ways to make a communicator, on two or more ranks.
#include <pthread.h>
#include <sched.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "checks.hpp"

namespace {

void use_and_free(MPI_Comm comm, int mark) {
  expect_works(comm, mark);
  MPI_Comm_free(&comm);
}

// The first `count` ranks against the rest. A group's last rank leads it.
MPI_Comm join_halves(MPI_Comm parent, int count) {
  MPI_Comm half;
  MPI_Comm both;
  MPI_Comm_split(parent, rank < count, 0, &half);
  MPI_Intercomm_create(half, size_of(half) - 1, parent, rank < count ? size - 1 : count - 1, 99,
                       &both);
  MPI_Comm_free(&half);
  return both;
}

void intercommunicators_divide_and_merge(int count) {
  const bool is_low = rank < count;
  MPI_Comm both = join_halves(world, count);
  EXPECT(rank_in(both) == (is_low ? rank : rank - count));
  MPI_Comm made;
  MPI_Comm_dup(both, &made);
  int result = 0;
  MPI_Comm_compare(both, made, &result);
  EXPECT(result == MPI_CONGRUENT);
  use_and_free(made, 1);

  MPI_Intercomm_merge(both, is_low, &made);
  EXPECT(rank_in(made) == (rank + size - count) % size);
  use_and_free(made, 2);

  const int color = rank_in(both) % 2;
  const bool has_partner = color == 0 || (count > 1 && size - count > 1);
  MPI_Comm_split(both, color, -rank, &made);
  EXPECT((made != MPI_COMM_NULL) == has_partner);
  if (has_partner) {
    EXPECT(rank_in(made) == size_of(made) - 1 - rank_in(both) / 2);
    use_and_free(made, 3);
  }

  MPI_Group local;
  MPI_Group first;
  const int zero = 0;
  MPI_Comm_group(both, &local);
  MPI_Group_incl(local, 1, &zero, &first);
  MPI_Comm_create(both, is_low ? first : local, &made);
  EXPECT((made != MPI_COMM_NULL) == (!is_low || rank == 0));
  if (made != MPI_COMM_NULL) use_and_free(made, 4);
  MPI_Group_free(&local);
  MPI_Group_free(&first);
  use_and_free(both, 5);
}

void leaders_leave_the_programs_messages_alone() {
  int received = -1;
  MPI_Request request;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &request);
  MPI_Comm both = join_halves(world, 1);
  MPI_Send(&rank, 1, MPI_INT, next_rank(), 99, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(received == previous_rank());
  MPI_Comm_free(&both);
}

void a_group_in_any_order_forms_by_itself() {
  MPI_Group all;
  MPI_Comm_group(world, &all);
  for (int first = 0; first < size; ++first) {
    int range[1][3] = {{first, 0, -1}};
    MPI_Group falling;
    MPI_Group_range_incl(all, 1, range, &falling);
    MPI_Comm made = MPI_COMM_NULL;
    if (rank <= first) {
      MPI_Comm_create_group(world, falling, 0, &made);
      EXPECT(rank_in(made) == first - rank);
      use_and_free(made, first);
    }
    MPI_Group_free(&falling);
  }
  MPI_Group_free(&all);
}

// Even ranks begin the duplicates before a blocking message that odd ranks need to begin theirs.
void duplicates_overlap_with_anything(MPI_Comm parent, int mark) {
  constexpr int kCount = 4;
  MPI_Comm both = join_halves(parent, size / 2);
  MPI_Comm copies[kCount];
  MPI_Request requests[kCount];
  const bool has_partner = (rank ^ 1) < size;
  if (rank % 2 == 1) MPI_Recv(nullptr, 0, MPI_INT, rank ^ 1, 0, parent, MPI_STATUS_IGNORE);
  for (int index = 0; index < kCount; ++index)
    MPI_Comm_idup(index % 2 == 0 ? parent : both, &copies[index], &requests[index]);
  if (rank % 2 == 0 && has_partner) MPI_Ssend(nullptr, 0, MPI_INT, rank ^ 1, 0, parent);
  MPI_Comm made;
  MPI_Intercomm_merge(both, 0, &made);
  use_and_free(both, mark);
  use_and_free(made, mark);
  MPI_Comm_dup(parent, &made);
  use_and_free(made, mark);
  MPI_Waitall(kCount, requests, MPI_STATUSES_IGNORE);
  for (int index = 0; index < kCount; ++index) use_and_free(copies[index], 10 * mark + index);
}

void a_duplicate_is_refused_until_it_is_ready() {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm copy;
  MPI_Request request;
  if (rank != 0) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
  MPI_Comm_idup(world, &copy, &request);
  if (rank == 0) {
    EXPECT(MPI_Barrier(copy) == MPI_ERR_COMM);
    for (int peer = 1; peer < size; ++peer) MPI_Send(nullptr, 0, MPI_INT, peer, 0, world);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  use_and_free(copy, 1);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}

void names_and_hints_are_kept() {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
  MPI_Info_set(info, "mpi_memory_alloc_kinds", "true");
  MPI_Comm comm;
  MPI_Comm_dup_with_info(world, info, &comm);
  MPI_Info_free(&info);
  MPI_Comm_get_info(comm, &info);
  char text[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Info_get(info, "mpi_assert_no_any_tag", sizeof text - 1, text, &length);
  EXPECT(std::strcmp(text, "true") == 0);
  MPI_Info_get(info, "mpi_memory_alloc_kinds", sizeof text - 1, text, &length);
  EXPECT(std::strcmp(text, "mpi,system") == 0);
  MPI_Info_free(&info);
  MPI_Comm_set_name(comm, " a name  ");
  MPI_Comm_get_name(comm, text, &length);
  EXPECT(std::strcmp(text, " a name") == 0 && length == 7);
  MPI_Comm_free(&comm);
}

// Odd and even ranks move to a CPU each, if there are two.
void hardware_splits_follow_the_binding() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  const bool has_two = CPU_COUNT(&allowed) > 1;
  int cpu = 0;
  for (int skip = has_two ? rank % 2 : 0; !CPU_ISSET(cpu, &allowed) || skip-- > 0;) ++cpu;
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(cpu, &own);
  sched_setaffinity(0, sizeof own, &own);
  const int alike = has_two ? (size + 1 - rank % 2) / 2 : size;
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Comm part;
  for (const char* type : {"hwloc://PU", "hwthread"}) {
    MPI_Info_set(info, "mpi_hw_resource_type", type);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_HW_GUIDED, 0, info, &part);
    EXPECT(size_of(part) == alike);
    MPI_Comm_free(&part);
  }
  MPI_Info_set(info, "mpi_hw_resource_type", "no such thing");
  MPI_Comm_split_type(world, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part);
  EXPECT(part == MPI_COMM_NULL);
  MPI_Comm_split_type(world, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &part);
  EXPECT((part != MPI_COMM_NULL) == has_two);
  if (has_two) {
    MPI_Comm again;  // the unguided split has written its level into the info object
    MPI_Comm_split_type(world, MPI_COMM_TYPE_HW_GUIDED, 0, info, &again);
    EXPECT(size_of(part) == alike && size_of(again) == alike);
    MPI_Comm_free(&part);
    MPI_Comm_free(&again);
  }
  MPI_Info_free(&info);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

constexpr int kThreads = 3;
MPI_Comm parents[kThreads];

// All threads use the same members, and in MPI_Intercomm_create the same tag.
void* create_in_thread(void* argument) {
  const int mark = static_cast<int>(reinterpret_cast<std::intptr_t>(argument));
  const char tag[] = {static_cast<char>('a' + mark), '\0'};
  MPI_Group all;
  MPI_Comm_group(world, &all);
  for (int round = 0; round < 5; ++round) {
    duplicates_overlap_with_anything(parents[mark], mark);
    MPI_Comm made;
    MPI_Comm_create_group(world, all, mark, &made);
    use_and_free(made, mark);
    MPI_Comm_create_from_group(all, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    use_and_free(made, mark);
  }
  MPI_Group_free(&all);
  return nullptr;
}

void threads_create_at_once() {
  pthread_t threads[kThreads];
  for (MPI_Comm& parent : parents) MPI_Comm_dup(world, &parent);
  for (std::intptr_t index = 0; index < kThreads; ++index)
    pthread_create(&threads[index], nullptr, create_in_thread, reinterpret_cast<void*>(index));
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  for (MPI_Comm& parent : parents) MPI_Comm_free(&parent);
}

void a_rank_at_the_limit_fails_the_call_everywhere() {
  constexpr int kLimit = 65536;
  static MPI_Comm leaked[kLimit];
  for (const MPI_Comm comm : {world, MPI_COMM_SELF})
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Group self;
  MPI_Comm_group(MPI_COMM_SELF, &self);
  int count = 0;
  while (rank == 1 && MPI_Comm_create_group(MPI_COMM_SELF, self, 0, &leaked[count]) == MPI_SUCCESS)
    ++count;
  EXPECT(rank != 1 || count == kLimit - 2);
  MPI_Comm copy;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(MPI_Comm_dup(world, &copy), text, &length);
  EXPECT(std::strstr(text, "rank 1 has reached the limit of 65536 communicators") != nullptr);
  if (rank == 1) MPI_Comm_free(&leaked[0]);
  EXPECT(MPI_Comm_dup(world, &copy) == MPI_SUCCESS);
  use_and_free(copy, 1);
  MPI_Group_free(&self);
}

}  // namespace

int main(int argc, char** argv) {
  const auto is_case = [argv](const char* name) { return std::strcmp(argv[1], name) == 0; };
  int provided = 0;
  MPI_Init_thread(&argc, &argv, is_case("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  if (is_case("threads")) {
    threads_create_at_once();
  } else if (is_case("limit")) {
    a_rank_at_the_limit_fails_the_call_everywhere();
  } else {
    for (int count = 1; count < size; ++count) intercommunicators_divide_and_merge(count);
    leaders_leave_the_programs_messages_alone();
    a_group_in_any_order_forms_by_itself();
    duplicates_overlap_with_anything(world, 1);
    a_duplicate_is_refused_until_it_is_ready();
    names_and_hints_are_kept();
    hardware_splits_follow_the_binding();
    check_topologies();
  }
  if (MPI_Finalize() == MPI_SUCCESS && rank == 0) std::puts("passed");
}
