// How a process finds the rest of its job, and proves that it belongs to it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail::control {

inline constexpr const char* kTicketVariable = "RINGRUN_TICKET";
// 0 for the ranks that a job starts with, and then a number for each spawn.
inline constexpr const char* kWorldVariable = "RINGRUN_WORLD";
inline constexpr const char* kUniverseVariable = "RINGRUN_UNIVERSE_SIZE";
// The first is the same in all attempts of a job, and the second counts them from 0.
inline constexpr const char* kRunIdVariable = "RINGRUN_RUN_ID";
inline constexpr const char* kRestartCountVariable = "RINGRUN_RESTART_COUNT";

struct Ticket {
  JobKey key;
  std::vector<std::string> addresses;  // of a listener, likeliest first
  std::uint16_t port = 0;

  std::string to_text() const;  // one word, which includes the secret
  static Ticket from_text(std::string_view text);
};

// What a daemon gives its ranks. wire/host_socket.hpp says how they use it.
struct RankTicket {
  JobKey key;
  std::string host_address;  // by which the daemon reached the launcher
  std::string socket_name;
  Proof password{};
  Proof countersign{};

  static RankTicket draw(const JobKey& key, const std::string& host_address);
  std::string to_text() const;  // it includes the secrets
  static RankTicket from_text(std::string_view text);
};

// A file in memory that nobody can change.
Descriptor make_sealed_file(const char* name, std::string_view bytes);

// A ticket in a sealed memory file, which all ranks of a host share. The daemon keeps it while they
// run, lets them inherit descriptor() under the same number (it is close-on-exec here), and sets
// kTicketVariable to variable_value() beside RINGRUN_RANK and RINGRUN_SIZE. If a wrapper closes
// the descriptor, the rank opens the daemon's through /proc, which only the same user can do.
class TicketFile {
 public:
  explicit TicketFile(const RankTicket& ticket);

  int descriptor() const noexcept { return file_.get(); }
  std::string variable_value() const;  // holds no secret

 private:
  Descriptor file_;
};

// Nothing if the variable is not set. Throws if it is and the ticket cannot be read.
std::optional<RankTicket> inherited_ticket();

}  // namespace ringrun::detail::control
