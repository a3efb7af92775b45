#include <complex>
#include <cstddef>
#include <cstring>
#include <vector>

#include "expect.hpp"

namespace {

struct Particle {
  char kind;
  double mass;
  short count;
};

MPI_Datatype particle_type() {
  const int lengths[] = {1, 1, 1};
  const MPI_Aint offsets[] = {offsetof(Particle, kind), offsetof(Particle, mass),
                              offsetof(Particle, count)};
  const MPI_Datatype types[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
  MPI_Datatype type;
  MPI_Type_create_struct(3, lengths, offsets, types, &type);
  MPI_Type_commit(&type);
  return type;
}

void merge_particles(void* left, void* right, int* count, MPI_Datatype* type) {
  int bytes = 0;
  MPI_Type_size(*type, &bytes);
  EXPECT(bytes == 11);
  for (int index = 0; index < *count; ++index) {
    const Particle first = static_cast<Particle*>(left)[index];
    Particle& second = static_cast<Particle*>(right)[index];
    second = {first.kind, first.mass + second.mass, static_cast<short>(first.count + second.count)};
  }
}

void structs_are_padded_and_reduce_in_rank_order() {
  MPI_Datatype type = particle_type();
  MPI_Aint lower = -1;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(type, &lower, &extent);
  EXPECT(lower == 0 && extent == sizeof(Particle));
  MPI_Op op;
  MPI_Op_create(merge_particles, 0, &op);
  std::vector<Particle> particles(9000, {static_cast<char>('a' + rank), 0.5, 2});
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, particles.data(), 9000, type, op, world, &request);
  MPI_Op_free(&op);
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (const Particle& sum : particles) {
    EXPECT(sum.kind == 'a' && sum.mass == 0.5 * size && sum.count == 2 * size);
  }
}

void add_rows(void* left, void* right, int* count, MPI_Datatype* type) {
  int bytes = 0;
  MPI_Type_size(*type, &bytes);
  MPI_Reduce_local(left, right, *count * bytes / 4, MPI_INT, MPI_SUM);
}

void one_element_may_be_a_megabyte() {
  constexpr int kInts = 300000;
  MPI_Datatype row;
  MPI_Type_contiguous(kInts, MPI_INT, &row);
  MPI_Type_commit(&row);
  MPI_Op op;
  MPI_Op_create(add_rows, 1, &op);
  std::vector<int> rows(2 * kInts, 3);
  MPI_Allreduce(MPI_IN_PLACE, rows.data(), 2, row, op, world);
  EXPECT(rows == std::vector<int>(2 * kInts, 3 * size));
  MPI_Op_free(&op);
  MPI_Type_free(&row);
}

void absolute_addresses_work_from_the_bottom() {
  static int number;
  double real = rank + 0.5;
  number = rank;
  MPI_Aint offsets[2];
  MPI_Get_address(&number, &offsets[0]);
  MPI_Get_address(&real, &offsets[1]);
  const int lengths[] = {1, 1};
  const MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE};
  for (const int fields : {1, 2}) {
    MPI_Datatype type;
    MPI_Type_create_struct(fields, lengths, offsets, types, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, size - 1, world);
    MPI_Type_free(&type);
    EXPECT(number == size - 1 && real == (fields == 2 ? size - 1 : rank) + 0.5);
  }
}

void interleaved_columns_transpose_and_negative_strides_reverse() {
  MPI_Datatype column;
  MPI_Datatype narrow;
  MPI_Type_vector(2, 1, size, MPI_INT, &column);
  MPI_Type_create_resized(column, 0, sizeof(int), &narrow);
  MPI_Type_free(&column);
  MPI_Type_commit(&narrow);
  const int mine[] = {rank, 100 + rank};
  std::vector<int> matrix(2 * size);
  MPI_Allgather(mine, 2, MPI_INT, matrix.data(), 1, narrow, world);
  for (int peer = 0; peer < size; ++peer) {
    EXPECT(matrix[peer] == peer && matrix[size + peer] == 100 + peer);
  }
  MPI_Type_free(&narrow);

  MPI_Datatype backwards;
  MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
  MPI_Type_commit(&backwards);
  int reversed[2] = {};
  MPI_Sendrecv(&mine[1], 1, backwards, 0, 0, reversed, 2, MPI_INT, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  EXPECT(reversed[0] == mine[1] && reversed[1] == mine[0]);
  MPI_Type_free(&backwards);
}

void a_short_message_fills_part_of_an_element() {
  MPI_Datatype type = every_other_int(2);
  const int sent[] = {1, 2, 3};
  int received[6] = {};
  MPI_Status status;
  MPI_Sendrecv(sent, 3, MPI_INT, next_rank(), 0, received, 2, type, previous_rank(), 0, world,
               &status);
  const int expected[] = {1, 0, 2, 3, 0, 0};
  EXPECT(std::memcmp(received, expected, sizeof expected) == 0);
  int elements = 0;
  MPI_Get_elements(&status, type, &elements);
  EXPECT(count_in(status, type) == MPI_UNDEFINED && elements == 3);
  MPI_Type_free(&type);
}

void wide_and_complex_numbers_reduce() {
  long double wide[] = {rank + 1.0L, -rank * 1.0L};
  MPI_Allreduce(MPI_IN_PLACE, wide, 2, MPI_LONG_DOUBLE, MPI_MAX, world);
  EXPECT(wide[0] == size && wide[1] == 0);
  std::complex<float> turn(0, 1);
  std::complex<float> expected(1, 0);
  for (int peer = 0; peer < size; ++peer) expected *= turn;
  MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_C_FLOAT_COMPLEX, MPI_PROD, world);
  EXPECT(turn == expected);
  bool any = rank == size - 1;
  MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_CXX_BOOL, MPI_LOR, world);
  EXPECT(any);
}

void large_counts_describe_terabytes_at_no_cost() {
  constexpr MPI_Count kBlocks = MPI_Count{1} << 40;
  MPI_Datatype type;
  MPI_Type_vector_c(kBlocks, 1, 2, MPI_INT, &type);
  int narrow = 0;
  MPI_Count wide = 0;
  MPI_Type_size(type, &narrow);
  MPI_Type_size_c(type, &wide);
  EXPECT(narrow == MPI_UNDEFINED && wide == 4 * kBlocks);
  MPI_Type_free(&type);

  const std::vector<MPI_Count> counts(size, 1);
  std::vector<MPI_Aint> offsets(size);
  for (int peer = 0; peer < size; ++peer) offsets[peer] = size - 1 - peer;
  std::vector<int> ranks(size);
  MPI_Allgatherv_c(&rank, 1, MPI_INT, ranks.data(), counts.data(), offsets.data(), MPI_INT, world);
  EXPECT(ranks.front() == size - 1 && ranks.back() == 0);
}

void types_have_names() {
  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
  EXPECT(std::strcmp(name, "MPI_DOUBLE_INT") == 0 && length == 14);
}

}  // namespace

void check_datatypes() {
  structs_are_padded_and_reduce_in_rank_order();
  one_element_may_be_a_megabyte();
  absolute_addresses_work_from_the_bottom();
  interleaved_columns_transpose_and_negative_strides_reverse();
  a_short_message_fills_part_of_an_element();
  wide_and_complex_numbers_reduce();
  large_counts_describe_terabytes_at_no_cost();
  types_have_names();
}
