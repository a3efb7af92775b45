#include "runtime/control/rank/bootstrap.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "base/net/interfaces.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

std::string variable_text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Each copy would believe that it is rank 0 of 1, and compute a wrong result in silence.
void refuse_separate_copies() {
  struct Sign {
    const char* variable;
    const char* harmless;   // its value in a job of one
    const char* companion;  // it counts only beside this one
    const char* starter;
    const char* remedy;
  };
  constexpr const char* kOtherLaunchers =
      "start the job with ringrun, `srun --mpi=pmi2` or MPICH's mpiexec";
  constexpr std::array<Sign, 6> kSigns{{
      {"RINGRUN_SIZE", "1", nullptr, "ringrun, but RINGRUN_TICKET has not reached it",
       "let wrappers pass on all RINGRUN_ variables"},
      {"OMPI_COMM_WORLD_SIZE", "1", nullptr, "Open MPI's mpirun", kOtherLaunchers},
      {"WORLD_SIZE", "1", "RANK", "torchrun or the like",
       "join through ringrun_init_with_store or the PyTorch backend, or start the job with "
       "ringrun"},
      {"SLURM_STEP_NUM_TASKS", "1", nullptr, "srun without PMI", "give srun --mpi=pmi2"},
      {"PMI_SIZE", "1", nullptr, "a launcher that gave it no PMI_FD", kOtherLaunchers},
      {"PMIX_RANK", "0", nullptr, "a PMIx launcher", kOtherLaunchers},
  }};
  for (const Sign& sign : kSigns) {
    const std::string value = variable_text(sign.variable);
    if (value.empty() || value == sign.harmless) continue;
    if (sign.companion != nullptr && variable_text(sign.companion).empty()) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("this process is one of several ({}={}) that cannot find each other: "
                            "it was started by {}",
                            sign.variable, value, sign.starter),
                fmt::format("{}; to run each copy alone, set RINGRUN_SIZE=1", sign.remedy));
  }
}

// Equal for processes that share a loopback interface.
std::string network_identity() {
  std::string identity = this_host_name();
  struct stat network {};
  if (::stat("/proc/self/ns/net", &network) == 0) identity += std::to_string(network.st_ino);
  try {
    identity += read_file("/proc/sys/kernel/random/boot_id", kKiB);
  } catch (const Error&) {
    identity += "?";  // the name has to do
  }
  return to_hex(JobKey::derived_from(identity).secret);
}

}  // namespace

std::string own_host_name() {
  const std::string node = variable_text("SLURMD_NODENAME");
  return node.empty() ? this_host_name() : node;
}

Origin find_origin(const StoreBootstrap* bootstrap) {
  Origin origin;
  if (bootstrap != nullptr) {
    if (bootstrap->store == nullptr || bootstrap->rank < 0 || bootstrap->rank >= bootstrap->size) {
      throw Error(Fault::invalid_argument,
                  fmt::format("cannot join as rank {} of {}", bootstrap->rank, bootstrap->size),
                  "give a store, and a rank from 0 to one less than the size");
    }
    return {.rank = bootstrap->rank, .size = bootstrap->size, .store = bootstrap->store};
  }
  origin.ticket = inherited_ticket();
  if (origin.ticket) {
    origin.size = static_cast<int>(
        parse_integer(variable_text("RINGRUN_SIZE"), "RINGRUN_SIZE", 1, INT32_MAX));
    origin.rank = static_cast<int>(
        parse_integer(variable_text("RINGRUN_RANK"), "RINGRUN_RANK", 0, origin.size - 1));
    return origin;
  }
  if (variable_text("RINGRUN_SIZE") == "1") return origin;
  // ringrun serves PMI too, but for programs on other libraries.
  if (variable_text("RINGRUN_LOCAL_SIZE").empty() || variable_text("RINGRUN_SIZE").empty()) {
    origin.pmi = PmiClient::from_environment();
  }
  if (!origin.pmi) {
    refuse_separate_copies();
    return origin;
  }
  origin.rank = origin.pmi->rank();
  origin.size = origin.pmi->size();
  origin.store = origin.pmi.get();
  if (origin.alone()) origin.pmi->finalize();
  return origin;
}

Ticket agree_on_ticket(
    Origin& origin,
    const std::function<std::uint16_t(const JobKey&, const std::string&)>& start_coordinator) {
  constexpr std::size_t kMostTicketBytes = 640;  // it must fit a PMI request
  const std::string ticket_key = "ringrun-ticket";
  const auto network_key = [](int rank) { return fmt::format("ringrun-network-{}", rank); };
  const auto let_puts_arrive = [&origin] {
    if (origin.pmi) origin.pmi->barrier();
  };
  const std::string network = network_identity();

  if (origin.rank != 0) {
    origin.store->put(network_key(origin.rank), network);
    let_puts_arrive();
    let_puts_arrive();
    const std::string text = origin.store->get(ticket_key);
    if (text.starts_with("failed")) {
      throw Error(Fault::peer_failed, "rank 0 could not start the job's coordinator",
                  "see its error", 0);
    }
    return Ticket::from_text(text);
  }

  let_puts_arrive();
  bool one_host = true;
  for (int rank = 1; rank < origin.size && one_host; ++rank) {
    one_host = origin.store->get(network_key(rank)) == network;
  }
  Ticket ticket{.key = JobKey::random()};
  const std::string loopback = loopback_address();
  try {
    ticket.port = start_coordinator(ticket.key, one_host ? loopback : "");
    if (!one_host) ticket.addresses = interface_addresses();
  } catch (const Error&) {
    origin.store->put(ticket_key, "failed");
    let_puts_arrive();
    throw;
  }
  while (ticket.to_text().size() > kMostTicketBytes) ticket.addresses.pop_back();
  if (ticket.addresses.empty()) ticket.addresses = {loopback};
  origin.store->put(ticket_key, ticket.to_text());
  let_puts_arrive();
  ticket.addresses = {loopback};
  return ticket;
}

}  // namespace ringrun::detail::control
