// mpi_gpu CASE [ARGUMENT]: MPI's calls on GPU memory.
#include <mpi-ext.h>

#include <algorithm>
#include <string_view>

#include "tests/bindings/mpi/gpu/arrays.hpp"

Shape::Shape(Form form, int ints) {
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  if (form == Form::ragged) {
    std::vector<int> starts;
    std::vector<int> lengths;
    for (int block = 0; std::ssize(places) < ints; ++block) {
      starts.push_back(span + 1 + block * block % 3);
      lengths.push_back(std::min(1 + block * 7 % 5, ints - int(places.size())));
      for (span = starts.back(); span < starts.back() + lengths.back(); ++span)
        places.push_back(span);
    }
    MPI_Type_indexed(int(starts.size()), lengths.data(), starts.data(), MPI_INT, &inner);
  } else {
    const int stride = form == Form::dense ? 1 : form == Form::strided ? 2 : -2;
    const int first = stride < 0 ? 2 * (ints - 1) : 0;
    for (int index = 0; index < ints; ++index) places.push_back(first + index * stride);
    span = ints * std::abs(stride);
    MPI_Datatype row = MPI_DATATYPE_NULL;
    MPI_Type_vector(ints, 1, stride, MPI_INT, &row);
    const auto start_bytes = MPI_Aint(first * sizeof(int));
    MPI_Type_create_hindexed_block(1, 1, &start_bytes, row, &inner);
    MPI_Type_free(&row);
  }
  MPI_Type_create_resized(inner, 0, MPI_Aint(span * sizeof(int)), &type);
  MPI_Type_commit(&type);
  MPI_Type_free(&inner);
}

Array::Array(Where where, const Shape& shape, const Values& values, int blocks)
    : where_(where), shape_(shape), blocks_(blocks) {
  const std::size_t ints = std::size_t(shape.span) * blocks;
  const test_cuda_kind kind = where == Where::pooled    ? TEST_CUDA_POOLED
                              : where == Where::managed ? TEST_CUDA_MANAGED
                                                        : TEST_CUDA_DEVICE;
  data_ = where == Where::host ? new int[ints]
                               : static_cast<int*>(test_cuda_alloc(kind, ints * sizeof(int)));
  fill(values);
}

Array::~Array() {
  if (where_ == Where::host) {
    delete[] data_;
  } else {
    test_cuda_free(data_);
  }
}

std::vector<int> Array::image(const Values& values) const {
  std::vector<int> all(std::size_t(shape_.span) * blocks_, kGap);
  const int ints = int(shape_.places.size());
  const int* const places = shape_.places.data();
  for (int block = 0; block < blocks_; ++block) {
    int* const element = all.data() + std::size_t(block) * shape_.span;
    for (int index = 0; index < ints; ++index)
      element[places[index]] = values(block * ints + index);
  }
  return all;
}

void Array::fill(const Values& values) {
  const std::vector<int> all = image(values);
  if (where_ == Where::host) {
    std::ranges::copy(all, data_);
  } else {
    test_cuda_copy_async(data_, all.data(), all.size() * sizeof(int), nullptr);
  }
}

bool Array::holds(const Values& values) const {
  const std::vector<int> expected = image(values);
  if (where_ == Where::host) return std::equal(expected.begin(), expected.end(), data_);
  std::vector<int> found(expected.size());
  test_cuda_copy(found.data(), data_, found.size() * sizeof(int));
  return found == expected;
}

std::vector<Variant> variants() {
  return {{Where::gpu, Form::dense, 1},         {Where::gpu, Form::dense, 20'001},
          {Where::gpu, Form::strided, 301},     {Where::gpu, Form::ragged, 3'001},
          {Where::gpu, Form::backwards, 77},    {Where::pooled, Form::dense, 1'001},
          {Where::managed, Form::strided, 501}, {Where::gpu, Form::dense, kLongInts},
          {Where::gpu, Form::strided, 140'001}};
}

namespace {

// Rank 1 goes wrong.
void go_wrong(std::string_view how) {
  const Shape shape(Form::dense, 1000);
  const Array data(Where::gpu, shape, series(1));
  if (rank == 1 && how == "fault") test_cuda_fail("cuMemcpyAsync", 1, 700);
  if (rank == 1 && how == "held") test_cuda_hold(nullptr);
  if (rank == 1 && how == "mixed") {
    int on_host = 0;
    const std::vector<MPI_Aint> addresses{MPI_Aint(&on_host), MPI_Aint(data.data())};
    MPI_Datatype both = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(2, 1, addresses.data(), MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Send(MPI_BOTTOM, 1, both, 0, 0, world);
  }
  if (rank == 1) MPI_Send(data.data(), 1, shape.type, 0, 0, world);
  if (rank == 0) MPI_Recv(data.data(), 1, shape.type, 1, 0, world, MPI_STATUS_IGNORE);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view what = argc > 1 ? argv[1] : "";
  if (what == "query")
    return std::printf("%d %d\n", MPIX_CUDA_AWARE_SUPPORT, MPIX_Query_cuda_support()) < 0;
  MPI_Init(&argc, &argv);
  rank = rank_in(world);
  size = size_of(world);
  MPI_Barrier(world);  // the driver comes after the library has first looked for it
  test_cuda_start(rank);
  if (what == "messages") check_gpu_messages();
  if (what == "streams") check_gpu_streams();
  if (what == "costs") check_gpu_costs();
  if (what == "local") check_gpu_local_calls();
  if (what == "collectives") check_gpu_collectives();
  if (what == "windows") check_gpu_windows();
  if (what == "files") check_gpu_files(argv[2]);
  if (what == "wrong") go_wrong(argv[2]);
  MPI_Finalize();
  if (rank == 0) std::printf("passed %s\n", argv[1]);
}
