// Sessions, and the sets of processes that they offer.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/names.hpp"
#include "base/text.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/core/groups.hpp"
#include "bindings/mpi/environment/api.hpp"
#include "bindings/mpi/environment/lifetime.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr std::array<std::string_view, 2> kProcessSets{"mpi://WORLD", "mpi://SELF"};

std::vector<int> members_of_set(std::string_view name) {
  const ringrun_comm* world = ringrun_world(running_runtime());
  const std::string lower = lower_case(name);
  if (lower == "mpi://self") return {ringrun_world_rank(world, ringrun_rank(world))};
  if (lower != "mpi://world") {
    fail(MPI_ERR_ARG,
         fmt::format("there is no process set {}; use mpi://WORLD or mpi://SELF", quote(name)));
  }
  std::vector<int> members(ringrun_size(world));
  for (int rank = 0; rank < std::ssize(members); ++rank)
    members[rank] = ringrun_world_rank(world, rank);
  return members;
}

// A kind that is asked for and supported must come back as it was written.
std::string memory_kinds_for(const Hints& hints) {
  constexpr std::array<std::string_view, 7> kKindsOnRequest{
      "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared", "cuda", "cuda:host",
      "cuda:device",   "cuda:managed"};
  std::string kinds = memory_kinds_of({});
  const std::string* wanted = hints.find(kMemoryKindsKey);
  for (const std::string_view kind : kKindsOnRequest) {
    if (wanted != nullptr && std::ranges::count(split(*wanted, ','), kind) > 0)
      kinds.append(",").append(kind);
  }
  return kinds;
}

// A library that opens a session cannot know the program's threads, so the default is the safest.
int thread_level_in(const Hints& hints) {
  const std::string* wanted = hints.find("thread_level");
  if (wanted == nullptr) return MPI_THREAD_MULTIPLE;
  for (const int level :
       {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE}) {
    if (name_of_thread_level(level) == *wanted) return level;
  }
  fail(MPI_ERR_INFO_VALUE,
       fmt::format("thread_level is '{}', and must name an MPI_THREAD_ constant", *wanted));
}

}  // namespace

void api::Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session& result) {
  const auto session = Ref<MpiSession>::create();
  session->error_handler.set(checked_error_handler(errhandler, Kind::session));
  const int level = acquire_runtime(thread_level_in(hints_of(info)));
  session->hints.set("thread_level", name_of_thread_level(level));
  session->hints.set(kMemoryKindsKey, memory_kinds_for(hints_of(info)));
  session.publish(result);
}

void api::Session_finalize(MPI_Session& session) {
  refuse_in_operator();
  object_of<MpiSession>(session);
  // The handle goes last, since an error is for its handler.
  release_runtime(RuntimeUser::session);
  free_handle<MpiSession>(session, MPI_SESSION_NULL);
}

void api::Session_get_info(MPI_Session session, MPI_Info& info_used) {
  publish_info(object_of<MpiSession>(session).hints, info_used);
}

void api::Session_get_num_psets(MPI_Session session, MPI_Info /*info*/, int& count) {
  object_of<MpiSession>(session);
  count = kProcessSets.size();
}

void api::Session_get_nth_pset(MPI_Session session, MPI_Info /*info*/, int n, int& length,
                               char* name) {
  object_of<MpiSession>(session);
  if (n < 0 || n >= std::ssize(kProcessSets))
    fail_value(MPI_ERR_ARG, "n", n, "no process set has that number");
  if (length < 0) fail_value(MPI_ERR_ARG, "the length", length, "must not be negative");
  if (length > 0) store_text(name, length, kProcessSets[n]);
  length = std::ssize(kProcessSets[n]) + 1;
}

void api::Session_get_pset_info(MPI_Session session, const char* name, MPI_Info& info) {
  object_of<MpiSession>(session);
  Hints hints;
  hints.set("mpi_size", std::to_string(members_of_set(name).size()));
  publish_info(std::move(hints), info);
}

void api::Group_from_session_pset(MPI_Session session, const char* name, MPI_Group& group) {
  const Ref owner(object_of<MpiSession>(session));
  publish_group(members_of_set(name), owner, group);
}

}  // namespace ringrun::detail::mpi
