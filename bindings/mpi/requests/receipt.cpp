#include "bindings/mpi/requests/receipt.hpp"

#include <fmt/format.h>

#include <atomic>

#include "collectives/mpi_names.hpp"

namespace ringrun::detail::mpi {
namespace {

// Bytes may stand for anything, and a pair for its two members.
bool can_be_compared(MpiType type) {
  static const auto comparable = [] {
    std::array<bool, 256> all{};
    for (const Datatype* predefined : predefined_types) {
      if (predefined != nullptr && predefined->basic_elements == 1)
        all[label_of(*predefined)] = true;
    }
    all[label_of(type_of(MPI_BYTE))] = all[std::size_t(MpiType::unknown)] = false;
    return all;
  }();
  return comparable[std::size_t(type)];
}

std::string describe_message(const TaggedRequest& receive, const Comm& comm) {
  return fmt::format("a message from rank {} to rank {} with tag {}",
                     ringrun_world_rank(comm.native, comm.first_peer + receive.source),
                     ringrun_world_rank(comm.native, ringrun_rank(comm.native)), receive.tag);
}

// These spare later messages the cost of the text.
std::atomic<bool> has_warned_of_types = false;
std::atomic<bool> has_warned_of_ready_send = false;

}  // namespace

std::unique_ptr<MpiError> examine(const TaggedRequest& receive, const Comm& comm,
                                  const Datatype* scattered) {
  if (receive.is_truncated()) {
    return std::make_unique<MpiError>(
        MPI_ERR_TRUNCATE,
        fmt::format("a message of {} bytes from rank {} with tag {} was truncated to a buffer of "
                    "{}; receive into a larger buffer, whose size MPI_Probe can tell",
                    receive.message_bytes, receive.source, receive.tag, receive.bytes));
  }
  if ((receive.message_label & kReadyModeLabel) != 0 && receive.was_unexpected &&
      !has_warned_of_ready_send.exchange(true)) {
    warn_once("ready send", describe_message(receive, comm) +
                                " was sent in ready mode before its receive was posted; it was "
                                "delivered, but MPI asks for MPI_Send there");
  }
  const auto sent = static_cast<MpiType>(receive.message_label % kReadyModeLabel);
  const auto wanted = static_cast<MpiType>(receive.label);
  if (sent == wanted || receive.message_bytes == 0) return nullptr;
  if (!can_be_compared(sent) || !can_be_compared(wanted)) return nullptr;

  const auto difference = [&] {
    return fmt::format("{} was sent as {} and received as {}", describe_message(receive, comm),
                       name_of(sent), name_of(wanted));
  };
  if (scattered != nullptr && basic_elements_in(static_cast<MPI_Count>(receive.message_bytes),
                                                *scattered) == MPI_UNDEFINED) {
    return std::make_unique<MpiError>(
        MPI_ERR_TYPE, difference() + ", and ends within an element; use one type at both ends");
  }
  if (!has_warned_of_types.exchange(true)) {
    warn_once("types of a message",
              difference() + "; its bytes were not converted; use one type at both ends");
  }
  return nullptr;
}

}  // namespace ringrun::detail::mpi
