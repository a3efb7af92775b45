// Groups of processes, and the sessions that they may come from.
#pragma once

#include <memory>
#include <vector>

#include "bindings/mpi/core/error_handlers.hpp"
#include "bindings/mpi/core/info.hpp"

namespace ringrun::detail::mpi {

class SendBuffer;  // for buffered sends

struct MpiSession : ObjectWithErrorHandler<Kind::session> {
  Hints hints;
  std::shared_ptr<SendBuffer> send_buffer;
};

// Sessions, communicators, windows and files report this hint. `session` may be empty.
inline constexpr std::string_view kMemoryKindsKey = "mpi_memory_alloc_kinds";
std::string memory_kinds_of(const Ref<MpiSession>& session);

struct ProcessGroup : Object<Kind::group> {
  std::vector<int> world_ranks;
  Ref<MpiSession> session;  // null if it comes from MPI_COMM_WORLD or MPI_COMM_SELF
  std::vector<int> ranks_in_world_order;

  int rank_of(int world_rank) const;  // or MPI_UNDEFINED
};

const ProcessGroup& group_of(MPI_Group handle);
inline const std::vector<int>& members_of(MPI_Group group) { return group_of(group).world_ranks; }
void publish_group(std::vector<int> world_ranks, Ref<MpiSession> session, MPI_Group& result);

// This process's rank in the group, or MPI_UNDEFINED.
int own_rank_in(MPI_Group group);

// The rank of each of `world_ranks` in `members`, or MPI_UNDEFINED.
std::vector<int> translate_ranks(const std::vector<int>& members,
                                 const std::vector<int>& world_ranks);
// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_members(const std::vector<int>& first, const std::vector<int>& second);

[[noreturn]] void fail_rank(int error_class, const char* what, int rank, int size);

}  // namespace ringrun::detail::mpi
