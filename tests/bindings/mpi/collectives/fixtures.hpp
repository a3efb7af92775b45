// What the cases of mpi_collectives share.
#pragma once

#include <vector>

#include "tests/bindings/mpi/expect.hpp"

enum class Form { blocking, nonblocking, persistent };
inline Form form = Form::blocking;

// Calls a collective in the current form, and waits for it.
#define COLLECTIVE(blocking_name, nonblocking_name, ...)                    \
  do {                                                                      \
    MPI_Request request = MPI_REQUEST_NULL;                                 \
    if (form == Form::blocking) blocking_name(__VA_ARGS__);                 \
    if (form == Form::nonblocking) nonblocking_name(__VA_ARGS__, &request); \
    if (form == Form::persistent) {                                         \
      blocking_name##_init(__VA_ARGS__, MPI_INFO_NULL, &request);           \
      MPI_Start(&request);                                                  \
    }                                                                       \
    MPI_Wait(&request, MPI_STATUS_IGNORE);                                  \
    if (form == Form::persistent) MPI_Request_free(&request);               \
  } while (false)

// Ints, side by side or with a gap after each.
class Ints {
 public:
  static constexpr int kUntouched = -1;

  Ints(int count, bool has_gaps) : stride_(has_gaps ? 2 : 1), memory_(count * stride_, kUntouched) {
    if (!has_gaps) return;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type_);
    MPI_Type_commit(&type_);
  }
  Ints(const Ints&) = delete;
  Ints& operator=(const Ints&) = delete;
  ~Ints() {
    if (stride_ == 1) return;
    for (std::size_t gap = 1; gap < memory_.size(); gap += 2) EXPECT(memory_[gap] == kUntouched);
    MPI_Type_free(&type_);
  }

  int* data() { return memory_.data(); }
  MPI_Datatype type() const { return type_; }
  int extent() const { return stride_ * static_cast<int>(sizeof(int)); }
  int& operator[](int index) { return memory_[static_cast<std::size_t>(index) * stride_]; }

  // These take a run of `count` that rises from `first` by `step`.
  void fill(int start, int count, int first, int step = 1) {
    for (int index = 0; index < count; ++index) (*this)[start + index] = first + step * index;
  }
  bool holds(int start, int count, int first, int step = 1) {
    for (int index = 0; index < count; ++index) {
      if ((*this)[start + index] != first + step * index) return false;
    }
    return true;
  }

 private:
  int stride_;
  std::vector<int> memory_;
  MPI_Datatype type_ = MPI_INT;
};

// The first value of a block from one rank of the world.
inline int value_of(int world_rank, int block = 0) { return 1000 * world_rank + 37 * block; }

// The lowest third of the ranks, and the others in reverse.
MPI_Comm make_intercomm();

void check_results(MPI_Comm comm, int count);
void check_neighborhoods(int count);
void check_ordering();
