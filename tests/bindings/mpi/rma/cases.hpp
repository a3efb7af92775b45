#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "tests/bindings/mpi/expect.hpp"

enum class Flavor { create, create_on_alloc_mem, allocate, shared, dynamic };

// MPI_Win_allocate_shared is among them if all ranks are on one host.
std::vector<Flavor> all_flavors();

// A window of zeroed ints on MPI_COMM_WORLD.
class IntWindow {
 public:
  IntWindow(Flavor flavor, int ints);
  IntWindow(const IntWindow&) = delete;
  IntWindow& operator=(const IntWindow&) = delete;
  ~IntWindow();

  operator MPI_Win() const { return window_; }
  int* ints() const { return ints_; }
  MPI_Aint at(int target, int index) const {
    return addresses_.empty() ? index : addresses_[target] + index * MPI_Aint{sizeof(int)};
  }
  // Collective, outside any epoch. Afterwards loads and stores of ints() see every earlier access.
  void settle() const;

 private:
  Flavor flavor_;
  std::vector<int> storage_;
  std::vector<MPI_Aint> addresses_;
  int* ints_ = nullptr;
  MPI_Win window_ = MPI_WIN_NULL;
};

void check_random_epochs(unsigned seed, int rounds);
void check_atomicity();
void check_pairs();
void check_locks();
void check_window_threads();
void check_computing_target();
void check_stopped_target();
void check_properties();
void check_resources();
void check_that_no_thread_starts();
void check_mistakes();
void stall(std::string_view how);
