// The parents' root opens a port, and orders a world from the launcher. That world asks the
// launcher for the port's name as it initializes, and connects.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <numeric>

#include "base/text.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/introductions.hpp"
#include "bindings/mpi/processes/api.hpp"
#include "bindings/mpi/processes/outside.hpp"
#include "bindings/mpi/processes/parents.hpp"
#include "runtime/control/services/spawn_order.hpp"
#include "runtime/wiring/cpus.hpp"

namespace ringrun::detail::mpi {
namespace {

using control::Service;
using control::SpawnOrder;

constexpr std::size_t kMostOrderBytes = 4 * kMiB;

// What the root has passed. It need not be valid at the other ranks.
struct SpawnArguments {
  int count;
  const char* const* commands;
  char** const* argvs;  // may be null, and so may each
  const int* maxprocs;
  const MPI_Info* infos;
};

std::string working_directory() {
  std::array<char, PATH_MAX> path{};
  return ::getcwd(path.data(), path.size()) != nullptr ? path.data() : "";
}

control::SpawnedProgram read_program(const SpawnArguments& given, int index,
                                     const std::string& directory) {
  const char* command = given.commands[index];
  if (command == nullptr || *command == '\0') fail(MPI_ERR_ARG, "a command is null or empty");
  control::SpawnedProgram program{.command = {command}, .ranks = given.maxprocs[index]};
  if (program.ranks < 1) fail_value(MPI_ERR_ARG, "maxprocs", program.ranks, "must be positive");
  char** argv = given.argvs != nullptr ? given.argvs[index] : nullptr;
  for (; argv != nullptr && *argv != nullptr; ++argv) program.command.emplace_back(*argv);

  const auto absolute = [&directory](std::string_view path) {
    return (path.starts_with('/') || directory.empty() ? "" : directory + "/") + std::string(path);
  };
  const Hints& hints = hints_of(given.infos[index]);
  if (const std::string* wdir = hints.find("wdir")) program.directory = absolute(*wdir);
  if (const std::string* host = hints.find("host")) program.hosts = *host;
  if (const std::string* path = hints.find("path")) {
    for (const std::string_view folder : split(*path, ':')) {
      program.search_path += (program.search_path.empty() ? "" : ":") + absolute(folder);
    }
  }
  return program;
}

SpawnOrder read_order(const SpawnArguments& given) {
  if (given.count < 1) fail_value(MPI_ERR_ARG, "the count", given.count, "must be positive");
  required(given.commands, "the array of commands");
  required(given.maxprocs, "the array of maxprocs");
  required(given.infos, "the array of infos");
  SpawnOrder order{.parent_directory = working_directory()};
  for (int index = 0; index < given.count; ++index) {
    order.programs.push_back(read_program(given, index, order.parent_directory));
  }
  std::size_t bytes = 0;
  for (const std::string& word : order.to_words()) bytes += word.size() + sizeof(std::uint32_t);
  if (bytes > kMostOrderBytes) {
    fail(MPI_ERR_ARG,
         "the commands and arguments are past the limit of " + format_bytes(kMostOrderBytes));
  }
  return order;
}

// Returns the children's greeting.
std::string start_children(SpawnOrder order, const std::string& greeting) {
  const std::string children = "the ranks of " + quote(order.programs[0].command[0]);
  order.parent_port =
      granted(MPI_ERR_SPAWN, [](OtherWorlds& worlds) { return worlds.open_port(); });
  const control::Answer answer = answer_to([&](OtherWorlds& worlds) {
    control::Answer outcome =
        worlds.ask({Service::spawn, order.to_words()}, children + " to call MPI_Init");
    if (outcome.is_granted) outcome = worlds.accept(order.parent_port, greeting, children);
    worlds.close_port(order.parent_port);
    return outcome;
  });
  if (!answer.is_granted) fail(MPI_ERR_SPAWN, "cannot start " + children + ": " + answer.text);
  return answer.text;
}

void spawn_world(const SpawnArguments& given, int root, MPI_Comm comm, MPI_Comm& intercomm,
                 int* error_codes) {
  intercomm = MPI_COMM_NULL;
  const Comm& parents = intracomm_of(comm);
  checked_rank(parents, root, "the root", MPI_ERR_ROOT);
  std::int64_t children = 0;
  const auto trade = [&](const std::string& greeting) {
    SpawnOrder order = read_order(given);
    children = std::accumulate(given.maxprocs, given.maxprocs + given.count, std::int64_t{0});
    return start_children(std::move(order), greeting);
  };
  const auto store_codes = [&](int code) {
    if (error_codes != MPI_ERRCODES_IGNORE) std::fill_n(error_codes, children, code);
  };
  try {
    const Ref<Comm> both = meet_other_group(parents, root, trade);
    children = both->peer_count;
    publish_comm(both, parents, intercomm);
  } catch (const MpiError& error) {
    if (error.error_code() != MPI_ERR_SPAWN) throw;
    // All ranks have this error, and only the root knows for how many processes.
    check(ringrun_broadcast(parents.native, &children, sizeof children, root, nullptr));
    store_codes(MPI_ERR_SPAWN);
    throw;
  }
  store_codes(MPI_SUCCESS);
}

}  // namespace

void api::Comm_spawn(const char* command, char** argv, int maxprocs, MPI_Info info, int root,
                     MPI_Comm comm, MPI_Comm& intercomm, int* array_of_errcodes) {
  spawn_world({1, &command, &argv, &maxprocs, &info}, root, comm, intercomm, array_of_errcodes);
}

void api::Comm_spawn_multiple(int count, char** array_of_commands, char*** array_of_argv,
                              const int* array_of_maxprocs, const MPI_Info* array_of_info, int root,
                              MPI_Comm comm, MPI_Comm& intercomm, int* array_of_errcodes) {
  spawn_world({count, array_of_commands, array_of_argv, array_of_maxprocs, array_of_info}, root,
              comm, intercomm, array_of_errcodes);
}

void api::Comm_get_parent(MPI_Comm& parent) {
  running_runtime();
  parent = environment.parent;
}

void meet_parents() {
  environment.parent = MPI_COMM_NULL;
  const Session& session = environment.runtime->session();
  if (session.world().number == 0) return;
  std::vector<int> everyone(session.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  const Ref<Comm> world = form_comm(std::move(everyone), 0);

  // Only the first program that joins has parents, if a script runs several in turn.
  control::Answer port;
  if (world->rank == 0) {
    port =
        answer_to([](OtherWorlds& worlds) { return worlds.ask({.service = Service::parent}, ""); });
  }
  check(ringrun_broadcast(world->native, &port.is_granted, sizeof port.is_granted, 0, nullptr));
  if (!port.is_granted) return;
  const Ref<Comm> parents = meet_other_group(*world, 0, [&port](const std::string& greeting) {
    return granted(MPI_ERR_SPAWN,
                   [&](OtherWorlds& worlds) { return worlds.connect(port.text, greeting, 0); });
  });
  parents->name = "MPI_COMM_PARENT";
  MPI_Comm handle = MPI_COMM_NULL;
  parents.publish(handle);
  environment.parent = handle;
}

int find_universe_size() {
  const Session& session = environment.runtime->session();
  const Launcher launcher = session.world().launcher;
  if (launcher == Launcher::none) return static_cast<int>(allowed_cpus().count());
  const char* given = std::getenv(control::kUniverseVariable);
  if (launcher == Launcher::other || given == nullptr) return session.size();
  return static_cast<int>(parse_integer(given, control::kUniverseVariable, 1, INT_MAX));
}

}  // namespace ringrun::detail::mpi
