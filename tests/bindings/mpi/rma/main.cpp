// mpi_windows CASE [ARGUMENT [ROUNDS]]
#include <cstdlib>

#include "tests/bindings/mpi/rma/cases.hpp"

std::vector<Flavor> all_flavors() {
  std::vector flavors{Flavor::create, Flavor::create_on_alloc_mem, Flavor::allocate,
                      Flavor::dynamic};
  MPI_Comm host = MPI_COMM_NULL;
  int ranks_on_host = 0;
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &ranks_on_host);
  MPI_Comm_free(&host);
  if (ranks_on_host == size) flavors.push_back(Flavor::shared);
  return flavors;
}

IntWindow::IntWindow(Flavor flavor, int ints) : flavor_(flavor) {
  const MPI_Aint bytes = ints * MPI_Aint{sizeof(int)};
  if (flavor == Flavor::allocate) {
    MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, world, &ints_, &window_);
  } else if (flavor == Flavor::shared) {
    MPI_Win_allocate_shared(bytes, sizeof(int), MPI_INFO_NULL, world, &ints_, &window_);
  } else if (flavor == Flavor::create_on_alloc_mem) {
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &ints_);
  } else {
    storage_.resize(ints);
    ints_ = storage_.data();
  }
  if (flavor == Flavor::dynamic) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window_);
    MPI_Win_attach(window_, ints_, bytes);
    addresses_.resize(size);
    MPI_Get_address(ints_, &addresses_[rank]);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, addresses_.data(), 1, MPI_AINT, world);
  } else if (window_ == MPI_WIN_NULL) {
    MPI_Win_create(ints_, bytes, sizeof(int), MPI_INFO_NULL, world, &window_);
  }
  std::fill_n(ints_, ints, 0);
  MPI_Barrier(world);
}

IntWindow::~IntWindow() {
  MPI_Win_free(&window_);
  if (flavor_ == Flavor::create_on_alloc_mem) MPI_Free_mem(ints_);
}

void IntWindow::settle() const {
  MPI_Barrier(world);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window_);
  MPI_Win_unlock(rank, window_);
}

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  int level = MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, name == "threads" ? MPI_THREAD_MULTIPLE : level, &level);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  if (name == "random" && argc == 4) {
    check_random_epochs(std::atoi(argv[2]), std::atoi(argv[3]));
  } else if (name == "atomicity") {
    check_atomicity();
    check_pairs();
    check_locks();
  } else if (name == "threads") {
    check_window_threads();
  } else if (name == "computing") {
    check_computing_target();
  } else if (name == "stopped") {
    check_stopped_target();
  } else if (name == "interface") {
    check_properties();
    check_mistakes();
  } else if (name == "resources") {
    check_resources();
  } else if (name == "no_thread") {
    check_that_no_thread_starts();
  } else {
    EXPECT(name == "stall" && argc == 3);
    stall(argv[2]);
  }
  MPI_Finalize();
  if (rank == 0) std::puts("passed");
}
