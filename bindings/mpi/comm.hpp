// Communicators and groups.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bindings/mpi/object.hpp"

namespace ringrun::detail::mpi {

struct UserErrorHandler : Object<Kind::error_handler> {
  MPI_Comm_errhandler_function* function = nullptr;
};

struct ErrorHandler {
  MPI_Errhandler handle = MPI_ERRHANDLER_NULL;  // never set, which means fatal
  Ref<UserErrorHandler> user;
};

struct Attribute {
  int key;
  void* value;
};

struct Dimension {
  int length;
  bool periodic;
};

struct Comm : Object<Kind::comm> {
  ringrun_comm* native = nullptr;
  int rank = 0;
  int size = 0;
  ErrorHandler error_handler;
  std::vector<Attribute> attributes;  // oldest first
  std::optional<std::vector<Dimension>> grid;
  std::string name;

  ~Comm();
  void attach(ringrun_comm* comm);
  MPI_Comm handle();
};

struct Group : Object<Kind::group> {
  std::vector<int> world_ranks;
};

// Never destroyed, since a program's static destructors may still call MPI.
extern Comm* const world_comm;
extern Comm* const self_comm;

Comm& find_other_comm(MPI_Comm handle);

inline Comm& comm_of(MPI_Comm handle) {
  if (handle == MPI_COMM_WORLD && world_comm->native != nullptr) [[likely]] {
    return *world_comm;
  }
  return find_other_comm(handle);
}

[[noreturn]] void fail_rank(int error_class, const char* what, int rank, int size);

inline int checked_rank(const Comm& comm, int rank, const char* what,
                        int error_class = MPI_ERR_RANK) {
  if (rank < 0 || rank >= comm.size) [[unlikely]] {
    fail_rank(error_class, what, rank, comm.size);
  }
  return rank;
}

inline int checked_tag(int tag) {
  if (tag < 0) [[unlikely]] {
    fail_value(MPI_ERR_TAG, "the tag", tag, "must not be negative");
  }
  return tag;
}

// Collective. Gives the program the new communicator, or MPI_COMM_NULL and a null result for a
// negative color.
Comm* split_comm(Comm& parent, int color, int key, MPI_Comm* result);

ErrorHandler error_handler_of(const Comm& comm);

void copy_attributes(Comm& from, Comm& to);
void delete_attributes(Comm& comm);

const std::vector<int>& members_of(MPI_Group group);
std::vector<int> members_of(const Comm& comm);
void publish_group(std::vector<int> world_ranks, MPI_Group* result);
// The rank of each of `world_ranks` in `members`, or MPI_UNDEFINED.
std::vector<int> translate_ranks(const std::vector<int>& members,
                                 const std::vector<int>& world_ranks);
// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_members(const std::vector<int>& first, const std::vector<int>& second);

}  // namespace ringrun::detail::mpi
