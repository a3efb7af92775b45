#include <algorithm>

#include "tests/bindings/mpi/gpu/arrays.hpp"

namespace {

enum class Sync { fence, post_start, lock, lock_all };

// Each rank accesses the next.
void in_epoch(Sync sync, MPI_Win window, const std::function<void()>& access) {
  if (sync == Sync::fence) {
    MPI_Win_fence(0, window);
    access();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    return;
  }
  if (sync == Sync::post_start) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Win_get_group(window, &all);
    MPI_Win_post(all, 0, window);
    MPI_Win_start(all, 0, window);
    access();
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Group_free(&all);
    return;
  }
  if (sync == Sync::lock) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(world);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, window);
    access();
    MPI_Win_unlock(next_rank(), window);
    MPI_Barrier(world);
    return;
  }
  MPI_Win_lock_all(0, window);
  MPI_Win_sync(window);
  MPI_Barrier(world);
  access();
  MPI_Win_flush(next_rank(), window);
  MPI_Barrier(world);
  MPI_Win_unlock_all(window);
}

void check_accesses(const Variant& origin, const Variant& target, Sync sync, bool is_dynamic) {
  const Shape near(origin.form, origin.ints);
  const Shape far(target.form, target.ints);
  const Array data(origin.where, near, series(rank));
  const Array result(origin.where, near, constant(0));
  Array memory(target.where, far, constant(0));
  const auto bytes = MPI_Aint(far.span * sizeof(int));
  MPI_Win window = MPI_WIN_NULL;
  MPI_Aint start = 0;
  if (is_dynamic) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window);
    MPI_Win_attach(window, memory.data(), bytes);
    start = MPI_Aint(memory.data());
    MPI_Sendrecv_replace(&start, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, world,
                         MPI_STATUS_IGNORE);
  } else {
    MPI_Win_create(memory.data(), bytes, 1, MPI_INFO_NULL, world, &window);
  }
  const int peer = next_rank();

  in_epoch(sync, window,
           [&] { MPI_Put(data.data(), 1, near.type, peer, start, 1, far.type, window); });
  EXPECT(memory.holds(series(previous_rank())));

  memory.fill(series(10 + rank));
  in_epoch(sync, window,
           [&] { MPI_Get(result.data(), 1, near.type, peer, start, 1, far.type, window); });
  EXPECT(result.holds(series(10 + peer)));

  memory.fill(constant(3));
  in_epoch(sync, window, [&] {
    MPI_Accumulate(data.data(), 1, near.type, peer, start, 1, far.type, MPI_SUM, window);
    MPI_Get_accumulate(data.data(), 1, near.type, result.data(), 1, near.type, peer, start, 1,
                       far.type, MPI_SUM, window);
  });
  EXPECT(result.holds([](int index) { return 3 + series(rank)(index); }));
  EXPECT(memory.holds([](int index) { return 3 + 2 * series(previous_rank())(index); }));
  MPI_Win_free(&window);
}

// All ranks count at rank 0, which has one window on its GPU and one that the others may map.
void check_atomics(bool is_allocated) {
  constexpr int kRounds = 20;
  const Shape one(Form::dense, 1);
  const Shape many(Form::strided, 5'000);
  const Array on_gpu(Where::gpu, many, constant(0));
  MPI_Win window = MPI_WIN_NULL;
  const auto bytes = MPI_Aint(many.span * sizeof(int));
  if (is_allocated) {
    int* memory = nullptr;
    MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, world, static_cast<void*>(&memory),
                     &window);
    std::fill_n(memory, many.span, 0);
    MPI_Barrier(world);
  } else {
    MPI_Win_create(on_gpu.data(), bytes, sizeof(int), MPI_INFO_NULL, world, &window);
  }
  const Array ones(Where::gpu, many, constant(1));
  const Array found(Where::gpu, one, constant(-1));
  MPI_Win_lock_all(0, window);
  for (int round = 0; round < kRounds; ++round) {
    MPI_Fetch_and_op(ones.data(), found.data(), MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
  }
  MPI_Accumulate(ones.data(), 1, many.type, 0, 0, 1, many.type, MPI_SUM, window);
  MPI_Win_flush(0, window);
  MPI_Barrier(world);

  const int total = size * (kRounds + 1);
  const Array expected(Where::gpu, one, constant(total));
  MPI_Compare_and_swap(ones.data(), expected.data(), found.data(), MPI_INT, 0, 0, window);
  MPI_Win_flush(0, window);
  int winners = found.holds(constant(total)) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, world);
  EXPECT(winners == 1);

  const Array result(Where::gpu, many, constant(-1));
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Rget(result.data(), 1, many.type, 0, 0, 1, many.type, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(result.holds([](int index) { return index == 0 ? 1 : size; }));
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

}  // namespace

void check_gpu_windows() {
  int turn = 0;
  const auto next_sync = [&turn] { return Sync(turn++ % 4); };
  for (const Variant& variant : variants()) {
    const Variant on_host{Where::host, Form::dense, variant.ints};
    check_accesses(variant, variant, next_sync(), false);
    if (variant.ints == kLongInts) continue;
    check_accesses(on_host, variant, next_sync(), turn % 5 == 0);
    check_accesses(variant, on_host, next_sync(), false);
  }
  check_atomics(false);
  check_atomics(true);
}
