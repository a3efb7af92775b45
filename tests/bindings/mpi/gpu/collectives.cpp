#include <algorithm>

#include "tests/bindings/mpi/gpu/arrays.hpp"

namespace {

const Shape* operand_shape = nullptr;

// Neither commutative nor able to reach a GPU.
void keep_left(void* left, void* right, int* count, MPI_Datatype* /*type*/) {
  for (int element = 0; element < *count; ++element) {
    for (const int place : operand_shape->places) {
      const int index = element * operand_shape->span + place;
      static_cast<int*>(right)[index] = static_cast<int*>(left)[index];
    }
  }
}

void check_packing(const Variant& variant, Where packed_where) {
  const Shape shape(variant.form, variant.ints);
  const Shape dense(Form::dense, variant.ints);
  const Array data(variant.where, shape, series(1));
  const Array packed(packed_where, dense, constant(0));
  Array back(variant.where, shape, constant(0));
  const int bytes = variant.ints * int(sizeof(int));
  int position = 0;
  MPI_Pack(data.data(), 1, shape.type, packed.data(), bytes, &position, world);
  EXPECT(position == bytes && packed.holds(series(1)));
  MPI_Unpack(packed.data(), bytes, &(position = 0), back.data(), 1, shape.type, world);
  EXPECT(back.holds(series(1)));

  back.fill(constant(0));
  MPI_Aint place = 0;
  MPI_Pack_external("external32", data.data(), 1, shape.type, packed.data(), bytes, &place);
  EXPECT(packed.holds([](int index) { return int(__builtin_bswap32(series(1)(index))); }));
  MPI_Unpack_external("external32", packed.data(), bytes, &(place = 0), back.data(), 1, shape.type);
  EXPECT(back.holds(series(1)));
}

void check_reduce_local(const Variant& variant, Where in_where, MPI_Op left) {
  const Shape shape(variant.form, variant.ints);
  operand_shape = &shape;
  const Array in(in_where, shape, series(1));
  const Array inout(variant.where, shape, constant(5));
  MPI_Reduce_local(in.data(), inout.data(), 1, shape.type, MPI_SUM);
  EXPECT(inout.holds([](int index) { return series(1)(index) + 5; }));
  MPI_Reduce_local(in.data(), inout.data(), 1, shape.type, left);
  EXPECT(inout.holds(series(1)));
}

// The odd ranks have their input, and rank 2 its output, on the host.
void check_one_group(const Variant& variant, MPI_Op left) {
  const int ints = variant.ints;
  const Shape shape(variant.form, ints);
  const Shape dense(Form::dense, ints);
  operand_shape = &shape;
  const Where in_where = rank % 2 == 1 ? Where::host : variant.where;
  const Where out_where = rank == 2 ? Where::host : variant.where;
  const Array one(in_where, shape, series(rank));
  Array result(out_where, shape, series(rank));
  const auto sum = [](int index) { return series(size * (size - 1) / 2)(size * index); };

  MPI_Allreduce(MPI_IN_PLACE, result.data(), 1, shape.type, MPI_SUM, world);
  EXPECT(result.holds(sum));
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(one.data(), result.data(), 1, shape.type, left, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(result.holds(series(0)));

  // One side has gaps, and the other none.
  const auto gathered = [&](int index) { return series(index / ints)(index % ints); };
  Array all(out_where, dense, constant(0), size);
  MPI_Allgather(one.data(), 1, shape.type, all.data(), ints, MPI_INT, world);
  EXPECT(all.holds(gathered));
  const std::vector<int> counts(size, ints);
  std::vector<int> starts(size);
  for (int index = 0; index < size; ++index) starts[index] = (size - 1 - index) * ints;
  MPI_Scatterv(all.data(), counts.data(), starts.data(), MPI_INT, result.data(), 1, shape.type, 0,
               world);
  EXPECT(result.holds(series(size - 1 - rank)));

  Array blocks(out_where, shape, series(rank), size);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, blocks.data(), 1, shape.type, world);
  EXPECT(blocks.holds([&](int index) { return series(index / ints)(rank * ints + index % ints); }));
  blocks.fill(series(rank));
  MPI_Reduce_scatter_block(MPI_IN_PLACE, blocks.data(), 1, shape.type, MPI_SUM, world);
  EXPECT(blocks.holds(
      [&](int index) { return index < ints ? sum(rank * ints + index) : series(rank)(index); }));
}

void check_as_messages(const Variant& variant, MPI_Comm ring, MPI_Comm two_groups) {
  const int ints = variant.ints;
  const Shape shape(variant.form, ints);
  const Array one(variant.where, shape, series(rank));
  const Array two(variant.where, shape, constant(0), 2);
  MPI_Neighbor_allgather(one.data(), 1, shape.type, two.data(), 1, shape.type, ring);
  EXPECT(two.holds([&](int index) {
    return series(index < ints ? previous_rank() : next_rank())(index % ints);
  }));
  if (two_groups == MPI_COMM_NULL) return;
  const Array result(variant.where, shape, constant(0));
  MPI_Allreduce(one.data(), result.data(), 1, shape.type, MPI_MAX, two_groups);
  EXPECT(result.holds(series(rank == 0 ? size - 1 : 0)));
}

}  // namespace

void check_gpu_local_calls() {
  MPI_Op left = MPI_OP_NULL;
  MPI_Op_create(keep_left, 0, &left);
  for (const Variant& variant : variants()) {
    for (const Where other : {Where::host, Where::gpu}) {
      check_packing(variant, other);
      check_reduce_local(variant, other, left);
    }
  }
  check_packing({Where::host, Form::ragged, 1000}, Where::gpu);
  check_reduce_local({Where::host, Form::ragged, 1000}, Where::gpu, left);
  MPI_Op_free(&left);
}

void check_gpu_collectives() {
  MPI_Op left = MPI_OP_NULL;
  MPI_Op_create(keep_left, 0, &left);
  const int is_periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm two_groups = MPI_COMM_NULL;
  MPI_Cart_create(world, 1, &size, &is_periodic, 0, &ring);
  MPI_Comm_split(world, rank == 0 ? 0 : 1, 0, &group);
  if (size > 1) MPI_Intercomm_create(group, 0, world, rank == 0 ? 1 : 0, 0, &two_groups);
  for (Variant variant : variants()) {
    variant.ints = std::min(variant.ints, 70'001);  // long enough to be packed by the tile
    check_one_group(variant, left);
    check_as_messages(variant, ring, two_groups);
  }
  MPI_Op_free(&left);
}
