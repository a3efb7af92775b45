#include "bindings/mpi/comm.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bindings/mpi/environment.hpp"

namespace ringrun::detail::mpi {
namespace {

Comm* make_predefined_comm(const char* name) {
  auto* comm = new Comm;
  comm->make_predefined();
  comm->name = name;
  return comm;
}

Comm* publish_comm(const Comm& parent, ringrun_comm* native, MPI_Comm* result) {
  *result = MPI_COMM_NULL;
  if (native == nullptr) return nullptr;
  const auto comm = Ref<Comm>::create();
  comm->attach(native);
  comm->error_handler = error_handler_of(parent);
  comm.publish(result);
  return comm.get();
}

void duplicate_comm(Comm& comm, MPI_Comm* result) {
  required(result);
  ringrun_comm* native = nullptr;
  check(ringrun_comm_duplicate(comm.native, &native));
  Comm& copy = *publish_comm(comm, native, result);
  copy.grid = comm.grid;
  copy_attributes(comm, copy);
}

// The ranks that the members of a group have in a communicator.
std::vector<int> ranks_in(const Comm& comm, MPI_Group group) {
  std::vector<int> ranks = translate_ranks(members_of(comm), members_of(group));
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0) {
    fail(MPI_ERR_GROUP, "the group has a member that is not in the communicator");
  }
  return ranks;
}

}  // namespace

Comm* const world_comm = make_predefined_comm("MPI_COMM_WORLD");
Comm* const self_comm = make_predefined_comm("MPI_COMM_SELF");

Comm::~Comm() {
  if (native != nullptr && environment.runtime != nullptr) ringrun_comm_free(native);
}

void Comm::attach(ringrun_comm* comm) {
  rank = ringrun_rank(comm);
  size = ringrun_size(comm);
  native = comm;
}

MPI_Comm Comm::handle() {
  if (this == world_comm) return MPI_COMM_WORLD;
  return this == self_comm ? MPI_COMM_SELF : reinterpret_cast<MPI_Comm>(this);
}

Comm& find_other_comm(MPI_Comm handle) {
  running_runtime();
  return handle == MPI_COMM_SELF ? *self_comm : object_of<Comm>(handle);
}

void fail_rank(int error_class, const char* what, int rank, int size) {
  const std::string rule = fmt::format("the ranks are 0 to {}", size - 1);
  fail_value(error_class, what, rank, rule.c_str());
}

Comm* split_comm(Comm& parent, int color, int key, MPI_Comm* result) {
  required(result);
  ringrun_comm* native = nullptr;
  check(ringrun_comm_split(parent.native, color, key, &native));
  return publish_comm(parent, native, result);
}

RINGRUN_MPI(Comm_rank)(MPI_Comm comm, int* rank) {
  return guard(__func__, comm, [&] { required(rank) = comm_of(comm).rank; });
}

RINGRUN_MPI(Comm_size)(MPI_Comm comm, int* size) {
  return guard(__func__, comm, [&] { required(size) = comm_of(comm).size; });
}

RINGRUN_MPI(Comm_test_inter)(MPI_Comm comm, int* flag) {
  return guard(__func__, comm, [&] {
    comm_of(comm);
    required(flag) = 0;
  });
}

RINGRUN_MPI(Comm_group)(MPI_Comm comm, MPI_Group* group) {
  return guard(__func__, comm, [&] { publish_group(members_of(comm_of(comm)), group); });
}

RINGRUN_MPI(Comm_compare)(MPI_Comm comm1, MPI_Comm comm2, int* result) {
  return guard(__func__, comm1, [&] {
    const int members = compare_members(members_of(comm_of(comm1)), members_of(comm_of(comm2)));
    required(result) = members == MPI_IDENT && comm1 != comm2 ? MPI_CONGRUENT : members;
  });
}

RINGRUN_MPI(Comm_dup)(MPI_Comm comm, MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] { duplicate_comm(comm_of(comm), newcomm); });
}

RINGRUN_MPI(Comm_dup_with_info)(MPI_Comm comm, MPI_Info /*info*/, MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] { duplicate_comm(comm_of(comm), newcomm); });
}

RINGRUN_MPI(Comm_split)(MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] {
    if (color < 0 && color != MPI_UNDEFINED) {
      fail_value(MPI_ERR_ARG, "the color", color, "must be MPI_UNDEFINED or not negative");
    }
    split_comm(comm_of(comm), color, key, newcomm);
  });
}

RINGRUN_MPI(Comm_split_type)
(MPI_Comm comm, int split_type, int key, MPI_Info /*info*/, MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] {
    Comm& parent = comm_of(comm);
    if (split_type != MPI_UNDEFINED &&
        (split_type < MPI_COMM_TYPE_SHARED || split_type > MPI_COMM_TYPE_RESOURCE_GUIDED)) {
      fail_value(MPI_ERR_ARG, "the split type", split_type, "must be an MPI_COMM_TYPE_ constant");
    }
    // Hosts are the only hardware known here. The standard answers the rest with MPI_COMM_NULL.
    const bool by_host = split_type == MPI_COMM_TYPE_SHARED;
    const int color = by_host ? ringrun_host_index(parent.native, parent.rank) : MPI_UNDEFINED;
    split_comm(parent, color, key, newcomm);
  });
}

RINGRUN_MPI(Comm_create)(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] {
    Comm& parent = comm_of(comm);
    const std::vector<int> ranks = ranks_in(parent, group);
    const auto own = std::ranges::find(ranks, parent.rank);
    // Ranks may pass disjoint groups, so a group's first member is its color.
    const int color = own == ranks.end() ? MPI_UNDEFINED : ranks.front();
    split_comm(parent, color, static_cast<int>(own - ranks.begin()), newcomm);
  });
}

RINGRUN_MPI(Comm_create_group)(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] {
    Comm& parent = comm_of(comm);
    required(newcomm);
    checked_tag(tag);
    const std::vector<int> ranks = ranks_in(parent, group);
    ringrun_comm* native = nullptr;
    if (std::ranges::count(ranks, parent.rank) > 0) {
      check(ringrun_comm_subset(parent.native, ranks.data(), static_cast<int>(ranks.size()), tag,
                                &native));
    }
    publish_comm(parent, native, newcomm);
  });
}

RINGRUN_MPI(Comm_free)(MPI_Comm* comm) {
  return guard(__func__, comm != nullptr ? *comm : MPI_COMM_NULL, [&] {
    Comm& target = comm_of(required(comm));
    refuse_in_operator();
    if (!target.is_predefined()) delete_attributes(target);
    free_handle<Comm>(comm, MPI_COMM_NULL);
  });
}

RINGRUN_MPI(Comm_set_name)(MPI_Comm comm, const char* name) {
  return guard(__func__, comm, [&] { comm_of(comm).name = &required(name, "the name"); });
}

RINGRUN_MPI(Comm_get_name)(MPI_Comm comm, char* name, int* resultlen) {
  return guard(__func__, comm, [&] {
    required(resultlen) = store_text(name, MPI_MAX_OBJECT_NAME, comm_of(comm).name);
  });
}

}  // namespace ringrun::detail::mpi
