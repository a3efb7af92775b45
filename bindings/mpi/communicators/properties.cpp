// What a program can ask of a communicator, or set on it.
#include <algorithm>
#include <array>
#include <mutex>

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/hints.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr std::array<std::string_view, 5> kAssertions{
    "mpi_assert_no_any_tag", "mpi_assert_no_any_source", "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking", "mpi_assert_strict_persistent_collective_ordering"};

std::mutex property_mutex;  // guards the names and hints of all communicators

Hints hints_in_use(const Comm& comm) {
  Hints hints;
  for (const std::string_view key : kAssertions) hints.set(key, "false");
  hints.set(kMemoryKindsKey, memory_kinds_of(comm.session));
  const std::lock_guard lock(property_mutex);
  for (const auto& [key, value] : comm.hints.in_order) hints.set(key, value);
  return hints;
}

const Comm& intercomm_of(MPI_Comm handle) {
  const Comm& comm = comm_of(handle);
  if (!comm.is_inter()) fail(MPI_ERR_COMM, "this function takes only an intercommunicator");
  return comm;
}

}  // namespace

void apply_hints(Comm& comm, MPI_Info info) {
  const std::lock_guard lock(property_mutex);
  for (const auto& [key, value] : hints_of(info).in_order) {
    const bool is_flag =
        std::ranges::count(kAssertions, key) > 0 && (value == "true" || value == "false");
    if (is_flag || key == "mpi_assert_memory_alloc_kinds") comm.hints.set(key, value);
  }
}

void api::Comm_set_info(MPI_Comm comm, MPI_Info info) { apply_hints(comm_of(comm), info); }
void api::Comm_get_info(MPI_Comm comm, MPI_Info& info) {
  publish_info(hints_in_use(comm_of(comm)), info);
}

void api::Comm_rank(MPI_Comm comm, int& rank) { rank = comm_of(comm).rank; }
void api::Comm_size(MPI_Comm comm, int& size) { size = comm_of(comm).size; }
void api::Comm_test_inter(MPI_Comm comm, int& flag) { flag = comm_of(comm).is_inter(); }
void api::Comm_remote_size(MPI_Comm comm, int& size) { size = intercomm_of(comm).peer_count; }

void api::Comm_group(MPI_Comm handle, MPI_Group& group) {
  const Comm& comm = comm_of(handle);
  publish_group(members_of(comm), comm.session, group);
}

void api::Comm_remote_group(MPI_Comm handle, MPI_Group& group) {
  const Comm& comm = intercomm_of(handle);
  publish_group(peers_of(comm), comm.session, group);
}

void api::Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int& result) {
  const Comm& first = comm_of(comm1);
  const Comm& second = comm_of(comm2);
  static_assert(MPI_IDENT < MPI_SIMILAR && MPI_SIMILAR < MPI_UNEQUAL);
  result = std::max(compare_members(members_of(first), members_of(second)),
                    compare_members(peers_of(first), peers_of(second)));
  if (result == MPI_IDENT && comm1 != comm2) result = MPI_CONGRUENT;
}

void api::Comm_set_name(MPI_Comm handle, const char* name) {
  Comm& comm = comm_of(handle);
  const std::string_view kept = std::string_view(name).substr(0, MPI_MAX_OBJECT_NAME - 1);
  const std::lock_guard lock(property_mutex);
  comm.name = kept.substr(0, kept.find_last_not_of(' ') + 1);
}

void api::Comm_get_name(MPI_Comm comm, char* name, int& resultlen) {
  const std::lock_guard lock(property_mutex);
  resultlen = store_text(name, MPI_MAX_OBJECT_NAME,
                         comm == MPI_COMM_NULL ? "MPI_COMM_NULL" : comm_of(comm).name);
}

}  // namespace ringrun::detail::mpi
