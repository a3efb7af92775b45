#include <cstring>
#include <vector>

#include "expect.hpp"

namespace {

int compared_with_world(MPI_Comm comm) {
  int result = 0;
  MPI_Comm_compare(world, comm, &result);
  MPI_Comm_free(&comm);
  return result;
}

void communicators_compare_by_members_and_order() {
  MPI_Comm comm;
  MPI_Comm_dup(world, &comm);
  EXPECT(compared_with_world(comm) == MPI_CONGRUENT);
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
  EXPECT(compared_with_world(comm) == (size > 1 ? MPI_SIMILAR : MPI_CONGRUENT));
  MPI_Comm_split(world, rank == 0 ? MPI_UNDEFINED : 1, 0, &comm);
  EXPECT(rank == 0 ? comm == MPI_COMM_NULL : compared_with_world(comm) == MPI_UNEQUAL);
  MPI_Comm_create(world, MPI_GROUP_EMPTY, &comm);
  EXPECT(comm == MPI_COMM_NULL);
}

void groups_are_ordered_sets() {
  MPI_Group all;
  MPI_Group even;
  MPI_Group odd;
  MPI_Group both;
  MPI_Comm_group(world, &all);
  int range[1][3] = {{0, size - 1, 2}};
  MPI_Group_range_incl(all, 1, range, &even);
  MPI_Group_difference(all, even, &odd);
  int result = 0;
  MPI_Group_rank(even, &result);
  EXPECT(result == (rank % 2 == 0 ? rank / 2 : MPI_UNDEFINED));
  MPI_Group_intersection(even, odd, &both);
  MPI_Group_compare(both, MPI_GROUP_EMPTY, &result);
  EXPECT(result == MPI_IDENT);
  MPI_Group_free(&both);
  MPI_Group_union(odd, even, &both);
  const int ranks[] = {0, MPI_PROC_NULL};
  int translated[2] = {};
  MPI_Group_translate_ranks(all, 2, ranks, both, translated);
  EXPECT(translated[0] == size / 2 && translated[1] == MPI_PROC_NULL);
  for (MPI_Group* group : {&all, &even, &odd, &both}) MPI_Group_free(group);
}

void dimensions_are_balanced() {
  const auto created = [](int ranks, std::vector<int> lengths) {
    MPI_Dims_create(ranks, static_cast<int>(lengths.size()), lengths.data());
    return lengths;
  };
  EXPECT((created(72, {0, 0}) == std::vector{9, 8}));
  EXPECT((created(7, {0, 0}) == std::vector{7, 1}));
  EXPECT((created(16, {0, 0, 0}) == std::vector{4, 2, 2}));
  EXPECT((created(6, {0, 3, 0}) == std::vector{2, 3, 1}));
  EXPECT((created(1, {0, 0}) == std::vector{1, 1}));
  EXPECT((created(27000, {0, 0, 0}) == std::vector{30, 30, 30}));
}

void grids_wrap_only_where_periodic() {
  int lengths[2] = {};
  const int periods[] = {1, 0};
  MPI_Dims_create(size, 2, lengths);
  MPI_Comm made;
  MPI_Comm grid;
  MPI_Cart_create(world, 2, lengths, periods, 0, &made);
  MPI_Comm_dup(made, &grid);
  MPI_Comm_free(&made);
  int point[2] = {};
  MPI_Cart_coords(grid, rank, 2, point);
  EXPECT(point[0] == rank / lengths[1] && point[1] == rank % lengths[1]);
  int from = 0;
  int to = 0;
  point[0] -= 2 * lengths[0];
  MPI_Cart_rank(grid, point, &to);
  EXPECT(to == rank);
  MPI_Cart_shift(grid, 0, 1, &from, &to);
  EXPECT(to == (rank + lengths[1]) % size && from == (rank + size - lengths[1]) % size);
  MPI_Cart_shift(grid, 1, 1, &from, &to);
  EXPECT(from == (point[1] == 0 ? MPI_PROC_NULL : rank - 1));
  const int keep[] = {1, 0};
  MPI_Comm line;
  MPI_Cart_sub(grid, keep, &line);
  int length = 0;
  int periodic = 0;
  MPI_Cart_get(line, 1, &length, &periodic, point);
  EXPECT(length == lengths[0] && periodic == 1 && point[0] == rank / lengths[1]);
  MPI_Comm_free(&line);
  MPI_Comm_free(&grid);
}

int count_deletion(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
  ++*static_cast<int*>(value);
  return MPI_SUCCESS;
}

void attributes_are_copied_and_deleted() {
  int* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(world, MPI_TAG_UB, &value, &found);
  EXPECT(found == 1 && *value >= 32767);
  MPI_Sendrecv_replace(&found, 1, MPI_INT, next_rank(), *value, previous_rank(), *value, world,
                       MPI_STATUS_IGNORE);
  int key = 0;
  int deletions = 0;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, nullptr);
  MPI_Comm_set_attr(world, key, &deletions);
  MPI_Comm copy;
  MPI_Comm_dup(world, &copy);
  MPI_Comm_delete_attr(world, key);
  MPI_Comm_get_attr(world, key, &value, &found);
  EXPECT(found == 0 && deletions == 1);
  MPI_Comm_get_attr(copy, key, &value, &found);
  EXPECT(found == 1 && value == &deletions);
  MPI_Comm_free_keyval(&key);
  MPI_Comm_free(&copy);
  EXPECT(deletions == 2);
}

void info_objects_hold_text() {
  MPI_Info info;
  MPI_Info copy;
  MPI_Info_create(&info);
  MPI_Info_set(info, "color", "red");
  MPI_Info_set(info, "color", "green");
  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "color");
  char text[8];
  int length = sizeof text;
  int found = 0;
  MPI_Info_get_string(copy, "color", &length, text, &found);
  EXPECT(found == 1 && length == 6 && std::strcmp(text, "green") == 0);
  MPI_Info_get_nkeys(info, &length);
  EXPECT(length == 0);
  MPI_Info_free(&info);
  MPI_Info_free(&copy);
}

MPI_Comm handled_comm = MPI_COMM_NULL;
int handled_class = MPI_SUCCESS;

void note_error(MPI_Comm* comm, int* code, ...) {
  handled_comm = *comm;
  handled_class = class_of(*code);
}

void handlers_are_inherited_and_called() {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm parent;
  MPI_Comm comm;
  MPI_Comm_dup(world, &parent);
  MPI_Comm_set_errhandler(parent, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_split(parent, 0, 0, &comm);
  MPI_Comm_free(&parent);
  MPI_Send(&rank, 1, MPI_INT, size, 0, comm);
  EXPECT(handled_comm == comm && handled_class == MPI_ERR_RANK);
  MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
  EXPECT(handled_class == MPI_ERR_OTHER);
  MPI_Comm_free(&comm);
}

void bad_arguments_have_their_classes() {
  int value = 0;
  double real = 0;
  EXPECT(class_of(MPI_Send(&value, -1, MPI_INT, 0, 0, world)) == MPI_ERR_COUNT);
  EXPECT(class_of(MPI_Send(&value, 1, MPI_INT, 0, -5, world)) == MPI_ERR_TAG);
  EXPECT(class_of(MPI_Send(nullptr, 1, MPI_INT, 0, 0, world)) == MPI_ERR_BUFFER);
  EXPECT(class_of(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, world)) == MPI_ERR_TYPE);
  EXPECT(class_of(MPI_Barrier(MPI_COMM_NULL)) == MPI_ERR_COMM);
  EXPECT(class_of(MPI_Bcast(&value, 1, MPI_INT, size, world)) == MPI_ERR_ROOT);
  EXPECT(class_of(MPI_Allreduce(MPI_IN_PLACE, &real, 1, MPI_DOUBLE, MPI_BOR, world)) == MPI_ERR_OP);
  EXPECT(class_of(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_OP_NULL, world)) ==
         MPI_ERR_OP);
  EXPECT(class_of(MPI_Cart_coords(world, 0, 1, &value)) == MPI_ERR_TOPOLOGY);
  MPI_Datatype uncommitted;
  MPI_Type_contiguous(1, MPI_INT, &uncommitted);
  EXPECT(class_of(MPI_Send(&value, 1, uncommitted, 0, 0, world)) == MPI_ERR_TYPE);
  MPI_Type_free(&uncommitted);
}

void truncation_spares_the_rest_of_the_buffer_and_the_job() {
  const int sent[] = {1, 2};
  int received[] = {0, 0};
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Isend(sent, 2, MPI_INT, next_rank(), 0, world, &requests[0]);
  MPI_Irecv(received, 1, MPI_INT, previous_rank(), 0, world, &requests[1]);
  EXPECT(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
  EXPECT(statuses[0].MPI_ERROR == MPI_SUCCESS);
  EXPECT(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE && received[1] == 0);
  EXPECT(MPI_Barrier(world) == MPI_SUCCESS);
}

}  // namespace

void check_communicators() {
  communicators_compare_by_members_and_order();
  groups_are_ordered_sets();
  dimensions_are_balanced();
  grids_wrap_only_where_periodic();
  attributes_are_copied_and_deleted();
  info_objects_hold_text();
}

void check_errors() {
  handlers_are_inherited_and_called();
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  bad_arguments_have_their_classes();
  truncation_spares_the_rest_of_the_buffer_and_the_job();
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}
