#include <unistd.h>

#include <array>
#include <csignal>

#include "tests/bindings/mpi/processes/cases.hpp"

namespace {

using PortName = std::array<char, MPI_MAX_PORT_NAME>;

void return_errors() {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

// The case's last word says how far both sides go, and how the client then ends.
void hold_session(MPI_Comm other, bool is_client) {
  const std::string& ending = arguments.back();
  exercise_intercomm(other);
  MPI_Comm all = merged(other, is_client);
  exercise_intracomm(all);
  if (ending == "crash") {
    if (is_client && rank == 0) std::raise(SIGKILL);
    MPI_Barrier(other);
  }
  MPI_Comm_disconnect(&all);
  MPI_Comm_disconnect(&other);
  if (ending == "crash_later" && is_client) std::raise(SIGKILL);
}

// It prints its port's name, and publishes it. The argument is the number of clients.
void server() {
  PortName port{};
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    MPI_Publish_name("the/service", MPI_INFO_NULL, port.data());
    say(port.data());
  }
  for (int left = std::stoi(arguments.at(1)); left > 0; --left) {
    MPI_Comm client = MPI_COMM_NULL;
    MPI_Comm_accept(rank == 0 ? port.data() : nullptr, MPI_INFO_NULL, 0, world, &client);
    hold_session(client, false);
  }
  if (arguments.back() == "stay") ::pause();
}

// The argument is the port's name, or "lookup".
void client() {
  PortName port{};
  arguments.at(1).copy(port.data(), port.size() - 1);
  if (arguments[1] == "lookup") MPI_Lookup_name("the/service", MPI_INFO_NULL, port.data());
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_connect(port.data(), MPI_INFO_NULL, size - 1, world, &other);
  hold_session(other, true);
}

// The two halves of one world.
void halves() {
  return_errors();
  const bool is_client = rank % 2 == 1;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(world, rank % 2, 0, &half);
  PortName port{};
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Bcast(port.data(), port.size(), MPI_CHAR, 0, world);
  MPI_Comm other = MPI_COMM_NULL;
  const auto connect = [&](const std::string& name, MPI_Info info = MPI_INFO_NULL) {
    return class_of(MPI_Comm_connect(name.c_str(), info, 0, half, &other));
  };

  // None of these uses up the accept that follows.
  std::string forged = port.data();
  forged.at(60) = forged[60] == '0' ? '1' : '0';  // a digit of the secret
  if (is_client) {
    for (const std::string& name : {forged, forged.substr(0, 50), std::string("nonsense")})
      EXPECT(connect(name) == MPI_ERR_PORT && other == MPI_COMM_NULL);
    EXPECT(connect(port.data(), info_with("timeout", "0.05")) == MPI_ERR_PORT);
    EXPECT(class_of(MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, half, &other)) == MPI_ERR_PORT);
  }
  MPI_Barrier(world);
  EXPECT((is_client ? connect(port.data())
                    : MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, half, &other)) == MPI_SUCCESS);
  hold_session(other, is_client);

  if (rank == 0) EXPECT(MPI_Close_port(port.data()) == MPI_SUCCESS);
  EXPECT(class_of(MPI_Close_port(port.data())) == MPI_ERR_PORT);
  MPI_Barrier(world);
  EXPECT(connect(port.data()) == MPI_ERR_PORT);
  MPI_Comm predefined = world;
  EXPECT(class_of(MPI_Comm_disconnect(&predefined)) == MPI_ERR_COMM);
}

// A child looks up what its parent has published.
void names() {
  return_errors();
  PortName found{};
  const auto lookup = [&found] {
    return class_of(MPI_Lookup_name("name", MPI_INFO_NULL, found.data()));
  };
  if (parent != MPI_COMM_NULL) {
    EXPECT(lookup() == MPI_SUCCESS && std::string(found.data()) == "any text");
    MPI_Comm_disconnect(&parent);
    return;
  }
  EXPECT(lookup() == MPI_ERR_NAME);
  MPI_Barrier(world);
  if (rank == 0) EXPECT(MPI_Publish_name("name", MPI_INFO_NULL, "any text") == MPI_SUCCESS);
  MPI_Barrier(world);
  EXPECT(class_of(MPI_Publish_name("name", MPI_INFO_NULL, "other")) == MPI_ERR_SERVICE);
  EXPECT(class_of(MPI_Unpublish_name("name", MPI_INFO_NULL, "other")) == MPI_ERR_SERVICE);
  EXPECT(lookup() == MPI_SUCCESS && std::string(found.data()) == "any text");
  if (arguments.size() == 1) {
    MPI_Comm child = spawn_copies(1);
    MPI_Comm_disconnect(&child);
  }
  MPI_Barrier(world);
  if (rank == 0) EXPECT(MPI_Unpublish_name("name", MPI_INFO_NULL, "any text") == MPI_SUCCESS);
  MPI_Barrier(world);
  EXPECT(lookup() == MPI_ERR_NAME);
}

// Standard input is the socket. A byte that follows the call is still the program's.
void join() {
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_join(STDIN_FILENO, &other);
  char byte = 'x';
  EXPECT(::write(STDIN_FILENO, &byte, 1) == 1);
  exercise_intercomm(other);
  byte = 0;
  EXPECT(::read(STDIN_FILENO, &byte, 1) == 1 && byte == 'x');
}

void idle() {
  say("ready " + std::to_string(::getpid()));
  ::pause();
}

}  // namespace

Cases connecting_cases() {
  return {{"server", server}, {"client", client}, {"halves", halves},
          {"names", names},   {"join", join},     {"idle", idle}};
}
