// The one error type. The C boundary turns it into a status and a message.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ringrun::detail {

// The values are those of ringrun_status.
enum class Fault {
  invalid_argument = 1,  // bad usage, a bad value or a bad file
  system = 2,            // the operating system or a device refused
  out_of_memory = 3,
  peer_failed = 4,  // another rank died, left or became unreachable
  mismatch = 5,     // ranks disagree on a call
  timeout = 6,
  truncated = 7,  // a message is longer than the receive buffer
  unsupported = 8,
  internal = 9,
  revoked = 10,  // a member has revoked the communicator
};

inline constexpr int kNoRank = -1;

class Error : public std::runtime_error {
 public:
  // `what_failed` says what and where, `remedy` what to do. `culprit` is a world rank.
  Error(Fault fault, const std::string& what_failed, std::string_view remedy = {},
        int culprit = kNoRank);

  Fault fault() const noexcept { return fault_; }
  int culprit() const noexcept { return culprit_; }
  // It is the job's verdict, which the user has been shown.
  bool is_printed() const noexcept { return is_printed_; }
  void note_printed() noexcept { is_printed_ = true; }

 private:
  Fault fault_;
  int culprit_;
  bool is_printed_ = false;
};

// Throws "cannot <action>: <the system's words>; <remedy>".
[[noreturn]] void throw_system_error(std::string_view action, std::string_view remedy = {},
                                     int error_number = errno);

}  // namespace ringrun::detail
