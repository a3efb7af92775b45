#include "tcpbench/net/socket.hpp"

#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <net/if.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace ringrun::detail::tcpbench {

std::vector<Address> resolve_in_family(const std::string& host, std::uint16_t port, int family) {
  return resolve(host, port, family,
                 family == AF_UNSPEC ? "check the name" : "check the name, and -4, -6 and -B");
}

void bind_socket(int socket, const Address& address, const std::string& port_flag) {
  if (::bind(socket, address.data(), address.size()) == 0) return;
  const int reason = errno;
  throw_system_error("bind to " + address.text(),
                     reason == EADDRNOTAVAIL ? "give -B an address of this host"
                                             : "choose another port with " + port_flag,
                     reason);
}

void bind_to_device(int socket, const std::string& device) {
  if (device.empty()) return;
  int reason = ENODEV;  // the kernel would cut a long name short, and might find another device
  if (device.size() < IF_NAMESIZE) {
    if (::setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, device.data(), device.size()) == 0)
      return;
    reason = errno;
  }
  throw_system_error("bind to the interface " + quote(device),
                     reason == EPERM ? "before Linux 5.7 that needs CAP_NET_RAW"
                                     : "give --bind-dev a name from `ip link`",
                     reason);
}

int connect_until(int socket, const Address& address, double deadline, const PollFlag& stop) {
  if (const int reason = start_connecting(socket, address); reason != 0) return reason;
  if (!wait_until(socket, POLLOUT, deadline, stop)) return ETIMEDOUT;
  return connect_error(socket);
}

void set_timeout(int socket, int name, double seconds) noexcept {
  const auto microseconds = static_cast<long>(seconds * 1e6);
  const timeval timeout{microseconds / 1'000'000, microseconds % 1'000'000};
  ::setsockopt(socket, SOL_SOCKET, name, &timeout, sizeof timeout);
}

void discard_on_close(int socket) noexcept {
  const linger at_once{1, 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void forbid_fragments(int socket, int family) noexcept {
  if (family == AF_INET) {
    set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
  } else {
    set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
  }
}

std::string congestion_algorithm(int socket) {
  std::array<char, 32> name{};
  socklen_t size = name.size() - 1;
  ::getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), &size);
  return name.data();
}

TcpState tcp_state(int socket) noexcept {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return {.acknowledged_bytes = info.tcpi_bytes_acked,
          .arrived_bytes = info.tcpi_bytes_received,
          .congestion_window_bytes = std::uint64_t{info.tcpi_snd_cwnd} * info.tcpi_snd_mss,
          .peer_window_bytes = info.tcpi_snd_wnd,
          .unsent_bytes = info.tcpi_notsent_bytes,
          .unacknowledged_segments = info.tcpi_unacked,
          .retransmits = info.tcpi_total_retrans,
          .reorderings = info.tcpi_reord_seen,
          .segment_bytes = info.tcpi_snd_mss,
          .path_mtu = info.tcpi_pmtu,
          .rtt_us = info.tcpi_rtt,
          .rtt_variation_us = info.tcpi_rttvar,
          .recovering = info.tcpi_ca_state != TCP_CA_Open,
          .silent_seconds = std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * 1e-3};
}

std::uint32_t overflowed_datagrams(int socket) noexcept {
  std::array<std::uint32_t, SK_MEMINFO_VARS> counters{};
  socklen_t size = sizeof counters;
  ::getsockopt(socket, SOL_SOCKET, SO_MEMINFO, counters.data(), &size);
  return counters[SK_MEMINFO_DROPS];
}

}  // namespace ringrun::detail::tcpbench
