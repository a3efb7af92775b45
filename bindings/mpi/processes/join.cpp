// MPI_Comm_join. Each end writes one record of a fixed size, so that no byte of the program's is
// read.
#include <sys/socket.h>

#include <system_error>

#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/introductions.hpp"
#include "bindings/mpi/processes/api.hpp"
#include "bindings/mpi/processes/outside.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr std::string_view kJoinMark = "ringrun-join-1\n";
constexpr std::size_t kJoinRecordBytes = 1024;
static_assert(kJoinMark.size() + sizeof(std::uint64_t) + kMostCardBytes <= kJoinRecordBytes);

// After a read or a write that moved nothing.
void await_join_socket(int socket, bool to_read) {
  if (errno != EAGAIN && errno != EINTR) {
    fail(errno == EBADF || errno == ENOTSOCK ? MPI_ERR_ARG : MPI_ERR_OTHER,
         "cannot use the socket: " + std::system_category().message(errno));
  }
  granted(MPI_ERR_OTHER, [&](OtherWorlds& worlds) {
    return worlds.await_socket(socket, to_read, "the other end of the socket");
  });
}

void write_join_record(int socket, const std::string& greeting) {
  std::string record = std::string(kJoinMark) + greeting;
  record.resize(kJoinRecordBytes);
  for (std::string_view rest = record; !rest.empty();) {
    const ssize_t sent = ::send(socket, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    sent < 0 ? await_join_socket(socket, false) : rest.remove_prefix(sent);
  }
}

std::string read_join_record(int socket) {
  std::string record(kJoinRecordBytes, '\0');
  for (std::size_t filled = 0; filled < record.size();) {
    const ssize_t got = ::recv(socket, &record[filled], record.size() - filled, MSG_DONTWAIT);
    if (got == 0) fail(MPI_ERR_OTHER, "the other end closed the socket, and did not join");
    if (got < 0) await_join_socket(socket, true);
    if (got > 0) filled += got;
    if (!kJoinMark.starts_with(record.substr(0, std::min(filled, kJoinMark.size())))) {
      fail(MPI_ERR_OTHER,
           "the socket has other data, or its other end is not in ringrun's MPI_Comm_join");
    }
  }
  record.erase(record.find_last_not_of('\0') + 1);
  return record.substr(kJoinMark.size());
}

}  // namespace

void api::Comm_join(int fd, MPI_Comm& intercomm) {
  intercomm = MPI_COMM_NULL;
  // Not MPI_COMM_SELF, which other threads may be using, and a session lacks.
  const Ref<Comm> self = form_comm({ringrun_rank(ringrun_world(running_runtime()))}, 0);
  const auto trade = [fd](const std::string& greeting) {
    write_join_record(fd, greeting);
    return read_join_record(fd);
  };
  publish_comm(meet_other_group(*self, 0, trade), *self_comm, intercomm);
}

}  // namespace ringrun::detail::mpi
