#include <array>

#include "tests/bindings/mpi/gpu/arrays.hpp"

namespace {

// Each rank sends to the next. The other end has the kind of memory and the form that are given.
void check_ring(const Variant& sent, Where where, Form form) {
  const Shape from(sent.form, sent.ints);
  const Shape to(form, sent.ints);
  const Array source(sent.where, from, series(rank));
  const Array target(where, to, constant(0));
  MPI_Sendrecv(source.data(), 1, from.type, next_rank(), 0, target.data(), 1, to.type,
               previous_rank(), 0, world, MPI_STATUS_IGNORE);
  EXPECT(target.holds(series(previous_rank())) && source.holds(series(rank)));
}

void check_forms(const Variant& variant) {
  const Shape shape(variant.form, variant.ints);
  Array source(variant.where, shape, series(rank));
  Array target(variant.where, shape, constant(0));
  const int from = previous_rank();
  const int to = next_rank();
  std::array<MPI_Request, 2> requests{};

  MPI_Recv_init(target.data(), 1, shape.type, MPI_ANY_SOURCE, 1, world, requests.data());
  MPI_Ssend_init(source.data(), 1, shape.type, to, 1, world, &requests[1]);
  for (const int round : {10, 20}) {
    source.fill(series(round + rank));
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT(target.holds(series(round + from)));
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);

  source.fill(series(30 + rank));
  MPI_Bsend(source.data(), 1, shape.type, to, 2, world);
  source.fill(series(40 + rank));
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(from, 2, world, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(target.data(), 1, shape.type, &message, MPI_STATUS_IGNORE);
  EXPECT(target.holds(series(30 + from)));

  MPI_Sendrecv_replace(source.data(), 1, shape.type, to, 3, from, 3, world, MPI_STATUS_IGNORE);
  EXPECT(source.holds(series(40 + from)));

  MPI_Isend(source.data(), 1, shape.type, rank, 4, world, requests.data());
  MPI_Recv(target.data(), 1, shape.type, rank, 4, world, MPI_STATUS_IGNORE);
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
  EXPECT(target.holds(series(40 + from)));
}

// A partition is written only just before it is marked, so reading ahead would show.
void check_partitions(Form form, int ints) {
  constexpr int kParts = 3;
  const Shape shape(form, ints);
  Array source(Where::gpu, shape, constant(0), kParts);
  const Array target(Where::gpu, shape, constant(0), kParts);
  std::array<MPI_Request, 2> requests{};
  MPI_Psend_init(source.data(), kParts, 1, shape.type, next_rank(), 0, world, MPI_INFO_NULL,
                 requests.data());
  MPI_Precv_init(target.data(), 1, kParts, shape.type, previous_rank(), 0, world, MPI_INFO_NULL,
                 &requests[1]);
  for (const int round : {10, 20}) {
    MPI_Startall(2, requests.data());
    for (int part = 0; part < kParts; ++part) {
      const Array fresh(Where::host, shape,
                        [&](int index) { return series(round + rank)(part * ints + index); });
      test_cuda_copy(source.data() + std::size_t(part) * shape.span, fresh.data(),
                     shape.span * sizeof(int));
      MPI_Pready(part, requests[0]);
    }
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT(target.holds(series(round + previous_rank())));
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

void check_other_lengths(int ints) {
  const Shape whole(Form::dense, ints);
  const Array source(Where::gpu, whole, series(rank));
  const auto first_half = [&](int index) {
    return index < ints / 2 ? series(previous_rank())(index) : 0;
  };
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  for (const bool is_truncated : {false, true}) {
    const Array target(Where::gpu, whole, constant(0));
    const int code = MPI_Sendrecv(source.data(), is_truncated ? ints : ints / 2, MPI_INT,
                                  next_rank(), 0, target.data(), is_truncated ? ints / 2 : ints,
                                  MPI_INT, previous_rank(), 0, world, MPI_STATUS_IGNORE);
    EXPECT(class_of(code) == (is_truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
    EXPECT(target.holds(first_half));
  }
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}

}  // namespace

void check_gpu_messages() {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (const Variant& variant : variants()) {
    check_ring(variant, Where::host, Form::dense);
    check_ring({Where::host, Form::dense, variant.ints}, variant.where, variant.form);
    if (variant.ints < 100'000) check_ring(variant, Where::gpu, Form::ragged);
    check_forms(variant);
  }
  check_partitions(Form::dense, 50'000);
  check_partitions(Form::ragged, 100);
  check_other_lengths(100);
  check_other_lengths(kLongInts);
}

// While the default stream stands still, calls return and other messages move, but no buffer is
// read or written.
void check_gpu_streams() {
  for (const int ints : {10, 200'000}) {
    for (const int held_rank : {0, 1}) {
      const Shape shape(Form::dense, ints);
      const Array data(Where::gpu, shape, series(rank));
      const Array other(Where::gpu, shape, series(5));
      test_cuda_finish(nullptr);
      volatile unsigned* const gate = rank == held_rank ? test_cuda_hold(nullptr) : nullptr;
      // The sender has yet to write its buffer, and the receiver to read its old contents.
      int* const written = rank == 0 ? data.data() : other.data();
      test_cuda_copy_async(written, rank == 0 ? other.data() : data.data(), ints * sizeof(int),
                           nullptr);
      MPI_Request request = MPI_REQUEST_NULL;
      if (rank == 0) MPI_Isend(data.data(), ints, MPI_INT, 1, 0, world, &request);
      if (rank == 1) MPI_Irecv(data.data(), ints, MPI_INT, 0, 0, world, &request);
      MPI_Barrier(world);
      for (int tries = 0; gate != nullptr && tries < 100; ++tries) {
        int is_done = 0;
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        EXPECT(is_done == 0);
      }
      MPI_Barrier(world);
      if (gate != nullptr) *gate = 1;
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      EXPECT(data.holds(series(5)) && other.holds(series(rank == 0 ? 5 : 1)));
    }
  }
}

// These need the model's counts.
void check_gpu_costs() {
  const auto driver_calls = [] {
    return test_cuda_count("cuMemcpyAsync") + test_cuda_count("cuMemcpy2DAsync_v2") +
           test_cuda_count("cuLaunchKernel");
  };
  for (const Form form : {Form::strided, Form::ragged}) {
    const Shape shape(form, 100'000);
    const Array source(Where::gpu, shape, series(rank));
    const Array target(Where::gpu, shape, constant(0));
    const long long calls_before = driver_calls();
    MPI_Sendrecv(source.data(), 1, shape.type, next_rank(), 0, target.data(), 1, shape.type,
                 previous_rank(), 0, world, MPI_STATUS_IGNORE);
    EXPECT(driver_calls() - calls_before <= 12);
    EXPECT(target.holds(series(previous_rank())));
  }

  // Each message's gaps are the other's data, and they are under way together.
  const Shape dense(Form::dense, 2 * 150'000);
  const Shape strided(Form::strided, 150'000);
  const Array source(Where::gpu, dense, series(rank));
  const Array target(Where::gpu, dense, constant(0));
  std::vector<MPI_Request> requests(4);
  for (int odd = 0; odd < 2; ++odd) {
    MPI_Irecv(target.data() + odd, 1, strided.type, previous_rank(), odd, world, &requests[odd]);
    MPI_Isend(source.data() + odd, 1, strided.type, next_rank(), odd, world, &requests[2 + odd]);
  }
  MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT(target.holds(series(previous_rank())));

  // Pinned memory grows neither with the length of messages nor with their number.
  constexpr int kMessages = 8;
  const Shape longer(Form::dense, 2 * kLongInts);
  const Array many(Where::gpu, longer, constant(0), kMessages);
  requests.resize(kMessages);
  for (int index = 0; index < kMessages && rank < 2; ++index) {
    int* const block = many.data() + std::size_t(index) * longer.span;
    rank == 0 ? MPI_Isend(block, 1, longer.type, 1, 0, world, &requests[index])
              : MPI_Irecv(block, 1, longer.type, 0, 0, world, &requests[index]);
  }
  if (rank < 2) MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT(test_cuda_count("pinned bytes") <= 8 << 20);
}
