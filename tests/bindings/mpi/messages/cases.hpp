// The cases of mpi_messages. Each runs on two ranks.
#pragma once

#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "../expect.hpp"

using Ints = std::vector<int>;

// Adds a case to those that main() can run. A group is all that share a name.
struct Case {
  Case(std::string_view group, void (*run)());
};

// A folder that both ranks can see, for signals that need no MPI call.
inline std::string folder;
void signal_peer(const std::string& name);
void await_signal(const std::string& name);

inline int other_rank() { return 1 - rank; }

inline Ints counting(int count, int first) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// What every_other_int() sees as `values`. The gaps hold -1.
inline Ints spread(const Ints& values) {
  Ints wide(2 * values.size(), -1);
  for (std::size_t index = 0; index < values.size(); ++index) wide[2 * index] = values[index];
  return wide;
}

inline void send_ints(const Ints& values, int tag, MPI_Comm comm = world) {
  MPI_Send(values.data(), static_cast<int>(values.size()), MPI_INT, other_rank(), tag, comm);
}

inline Ints receive_ints(int count, int tag, MPI_Comm comm = world) {
  Ints values(count);
  MPI_Recv(values.data(), count, MPI_INT, other_rank(), tag, comm, MPI_STATUS_IGNORE);
  return values;
}

// The ranks are different groups of it.
inline MPI_Comm make_intercomm() {
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, world, other_rank(), 0, &both);
  return both;
}

// These travel in a cell, in one frame, in several, and after a grant.
inline constexpr int kCounts[] = {0, 1, 300, 9001, 150'001};
inline constexpr int kLongCount = 150'001;
