// Ports, and the communicators that connect and disconnect there.
#include <cstdlib>

#include "base/text.hpp"
#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/introductions.hpp"
#include "bindings/mpi/processes/api.hpp"
#include "bindings/mpi/processes/outside.hpp"
#include "bindings/mpi/requests/detached.hpp"

namespace ringrun::detail::mpi {
namespace {

std::string port_named(const char* name) {
  if (name == nullptr) fail(MPI_ERR_PORT, "the port's name is null");
  return name;
}

// 0 for none. The second variable is MPICH's.
double connect_timeout_seconds(const Hints& hints) {
  constexpr double kUsualSeconds = 180;
  if (const std::string* given = hints.find("timeout")) {
    return parse_seconds(*given, "the info key 'timeout'");
  }
  for (const char* name : {"RINGRUN_CONNECT_TIMEOUT", "MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return parse_seconds(value, name);
  }
  return kUsualSeconds;
}

void meet_at_port(MPI_Comm comm, int root, MPI_Comm& result, const GreetingTrade& trade) {
  result = MPI_COMM_NULL;
  const Comm& local = intracomm_of(comm);
  checked_rank(local, root, "the root", MPI_ERR_ROOT);
  publish_comm(meet_other_group(local, root, trade), local, result);
}

}  // namespace

void api::Open_port(MPI_Info info, char* port_name) {
  hints_of(info);
  required(port_name, "the array for the port's name");
  store_text(port_name, MPI_MAX_PORT_NAME,
             granted(MPI_ERR_PORT, [](OtherWorlds& worlds) { return worlds.open_port(); }));
}

void api::Close_port(const char* port_name) {
  const std::string port = port_named(port_name);
  granted(MPI_ERR_PORT, [&port](OtherWorlds& worlds) { return worlds.close_port(port); });
}

void api::Comm_accept(const char* port_name, MPI_Info info, int root, MPI_Comm comm,
                      MPI_Comm& newcomm) {
  meet_at_port(comm, root, newcomm, [&](const std::string& greeting) {
    hints_of(info);
    const std::string port = port_named(port_name);
    return granted(MPI_ERR_PORT,
                   [&](OtherWorlds& worlds) { return worlds.accept(port, greeting, "a client"); });
  });
}

void api::Comm_connect(const char* port_name, MPI_Info info, int root, MPI_Comm comm,
                       MPI_Comm& newcomm) {
  meet_at_port(comm, root, newcomm, [&](const std::string& greeting) {
    const double timeout_seconds = connect_timeout_seconds(hints_of(info));
    const std::string port = port_named(port_name);
    return granted(MPI_ERR_PORT, [&](OtherWorlds& worlds) {
      return worlds.connect(port, greeting, timeout_seconds);
    });
  });
}

void api::Comm_disconnect(MPI_Comm& handle) {
  Comm& comm = comm_of(handle);
  refuse_in_operator();
  if (comm.is_predefined()) {
    fail(MPI_ERR_COMM, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be disconnected");
  }
  comm.attributes.remove_all(handle);  // their callbacks may still communicate
  finish_detached_on(*comm.native);
  check(ringrun_barrier(comm.native, nullptr));
  // An inactive request may keep the communicator for much longer.
  comm.native->runtime.with_engine([&comm] {
    comm.native->is_disconnected = true;
    if (comm.is_inter()) comm.local->native->is_disconnected = true;
  });
  Comm_free(handle);
}

}  // namespace ringrun::detail::mpi
