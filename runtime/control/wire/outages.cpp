#include "runtime/control/wire/outages.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>

#include "base/net/socket.hpp"

namespace ringrun::detail::control {
namespace {

constexpr int kLongestBackOffOption = 44;  // TCP_RTO_MAX_MS, which older headers lack
constexpr std::int64_t kLongestBackOffMs = 120'000;
constexpr std::chrono::seconds kTimeToFindLinkAgain{3};  // for ARP, and a try after it

int kernels_retransmissions() {
  static const int count = [] {
    int read = 0;
    return std::ifstream("/proc/sys/net/ipv4/tcp_retries2") >> read ? std::min(read, 255) : 15;
  }();
  return count;
}

// The pauses start at 0.2 s, and double up to the limit.
std::int64_t last_retransmission_ms(std::int64_t back_off_limit_ms) {
  std::int64_t total_ms = 0, pause_ms = 200;
  for (int count = 0; count < kernels_retransmissions(); ++count) {
    total_ms += pause_ms;
    pause_ms = std::min(2 * pause_ms, back_off_limit_ms);
  }
  return total_ms;
}

// The kernel counts retransmissions, so shorter pauses also make it give up sooner. Returns false
// if it gives up too soon even with the longest.
bool limit_back_off(int socket, std::chrono::milliseconds longest) {
  for (std::int64_t limit_ms = 1000; limit_ms <= kLongestBackOffMs; limit_ms += 1000) {
    if (last_retransmission_ms(limit_ms) < (longest + kTimeToFindLinkAgain).count()) continue;
    set_option(socket, IPPROTO_TCP, kLongestBackOffOption, static_cast<int>(limit_ms));
    return true;
  }
  return false;
}

void give_up_after(int socket, std::int64_t milliseconds) {
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
             static_cast<int>(std::min<std::int64_t>(milliseconds, INT_MAX)));
}

}  // namespace

// TCP_USER_TIMEOUT is the last resort, since it also ends a connection whose reader is stopped.
void outlast_outages(int socket, std::chrono::seconds longest) {
  if (!limit_back_off(socket, longest)) give_up_after(socket, INT_MAX);
}

void probe_other_host(int socket, std::chrono::seconds idle, std::chrono::seconds longest) {
  constexpr std::int64_t kMostProbes = 127, kLongestIntervalSeconds = 32767;  // the kernel's
  const std::int64_t seconds = (longest + kTimeToFindLinkAgain).count();
  std::int64_t interval = seconds / kMostProbes + 1;
  // No count of probes lasts that long. TCP_USER_TIMEOUT overrides it, so they can be frequent.
  if (interval > kLongestIntervalSeconds) interval = kOutOfReachTime.count();
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle.count()));
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(interval));
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT,
             static_cast<int>(std::min(seconds / interval + 1, kMostProbes)));
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  if (!limit_back_off(socket, longest)) give_up_after(socket, seconds * 1000 + kLongestBackOffMs);
}

// A stopped reader's host answers each probe of its closed window, however rare those become.
std::chrono::milliseconds silence_of_other_host(int socket) noexcept {
  tcp_info state{};
  socklen_t state_bytes = sizeof state;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &state_bytes);
  const bool owes_answer = state.tcpi_unacked > 0 || state.tcpi_probes > 1;
  return std::chrono::milliseconds(
      owes_answer ? std::min(state.tcpi_last_ack_recv, state.tcpi_last_data_recv) : 0);
}

void reset_on_close(int socket) noexcept {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace ringrun::detail::control
