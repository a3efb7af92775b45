#include "bindings/mpi/rma/host_memory.hpp"

#include <exception>
#include <optional>
#include <vector>

#include "transport/shm/doorbell.hpp"
#include "transport/shm/heap.hpp"

namespace ringrun::detail::mpi::rma {

// Rank 0 makes a file with no name, and hands it to each of the others through a doorbell.
Mapping share_host_memory(const Comm& comm, std::size_t bytes) {
  constexpr std::chrono::seconds kHandoverTime{30};
  struct Address {
    std::uint64_t name = 0;
    std::uint64_t password = 0;
    bool is_ready = false;
  };
  std::exception_ptr failure;
  std::optional<Doorbell> doorbell;
  Descriptor file;
  Address own;
  try {
    refuse_more_than_the_host_has(bytes);
    doorbell.emplace();
    if (comm.rank == 0) file = Segment::create_file();
    own = {doorbell->name(), doorbell->password(), true};
  } catch (const Error&) {
    failure = std::current_exception();
  }
  std::vector<Address> addresses(comm.size);
  check(ringrun_all_gather(comm.native, &own, addresses.data(), sizeof own, nullptr));
  if (failure) std::rethrow_exception(failure);

  for (int rank = 1; comm.rank == 0 && rank < comm.size; ++rank) {
    doorbell->hand_over(file.get(), addresses[rank].name, addresses[rank].password);
  }
  if (comm.rank != 0 && addresses[0].is_ready) file = doorbell->await_handover(kHandoverTime);
  // The file is as long as `ulimit -f` allows.
  if (!file || ::lseek(file.get(), 0, SEEK_END) < static_cast<off_t>(bytes)) {
    fail(MPI_ERR_NO_MEM, "cannot share so much memory; check `ulimit -f` and `ulimit -n`");
  }
  return Mapping::shared(file.get(), 0, bytes);
}

}  // namespace ringrun::detail::mpi::rma
