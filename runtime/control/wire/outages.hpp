// What a TCP socket needs to get through an outage of the network.
#pragma once

#include <chrono>

namespace ringrun::detail::control {

// A host whose kernel has owed an answer for this long is out of reach for now.
inline constexpr std::chrono::seconds kOutOfReachTime{2};

inline std::chrono::seconds whole_seconds(double seconds) {
  return std::chrono::ceil<std::chrono::seconds>(std::chrono::duration<double>(seconds));
}

// The kernel then keeps the connection through an outage of this length. From Linux 6.15 on it also
// backs off no further than that takes, and so sends again soon after the link is back.
void outlast_outages(int socket, std::chrono::seconds longest);

// The same, and it probes the connection once that has been idle for `idle`. So a longer outage
// ends it even if nothing is sent. The kernel of a process that is stopped still answers.
void probe_other_host(int socket, std::chrono::seconds idle, std::chrono::seconds longest);

// For how long the other host has sent nothing, if it owes an answer, and else zero.
std::chrono::milliseconds silence_of_other_host(int socket) noexcept;

// Closing the socket will reset the connection, so that the other end takes it for a break.
void reset_on_close(int socket) noexcept;

}  // namespace ringrun::detail::control
