// What measuring adds to base/net: iperf3's flags, socket options and the kernel's counters.
#pragma once

#include <string>

#include "base/net/socket.hpp"
#include "tcpbench/net/waiting.hpp"

namespace ringrun::detail::tcpbench {

// As resolve(), where -4, -6 or -B may have chosen `family`.
std::vector<Address> resolve_in_family(const std::string& host, std::uint16_t port, int family);
// `port_flag` is the flag that chose the port, for the error.
void bind_socket(int socket, const Address& address, const std::string& port_flag = "-p");
// The socket then uses only this interface. An empty name changes nothing.
void bind_to_device(int socket, const std::string& device);

// Returns the error number, or 0.
int connect_until(int socket, const Address& address, double deadline, const PollFlag& stop);

void set_timeout(int socket, int name, double seconds) noexcept;
// Closing it then discards what is unsent, which would otherwise load the link during a later test.
void discard_on_close(int socket) noexcept;
void forbid_fragments(int socket, int family) noexcept;
std::string congestion_algorithm(int socket);

// What the kernel knows of a TCP connection.
struct TcpState {
  std::uint64_t acknowledged_bytes = 0;
  std::uint64_t arrived_bytes = 0;
  std::uint64_t congestion_window_bytes = 0;
  std::uint32_t peer_window_bytes = 0;
  std::uint32_t unsent_bytes = 0;
  std::uint32_t unacknowledged_segments = 0;
  std::uint32_t retransmits = 0;
  std::uint32_t reorderings = 0;
  std::uint32_t segment_bytes = 0;
  std::uint32_t path_mtu = 0;
  std::uint32_t rtt_us = 0;
  std::uint32_t rtt_variation_us = 0;
  bool recovering = false;
  double silent_seconds = 0;  // since the peer last sent anything
};
TcpState tcp_state(int socket) noexcept;

// Datagrams that arrived and found the socket's buffer full.
std::uint32_t overflowed_datagrams(int socket) noexcept;

}  // namespace ringrun::detail::tcpbench
