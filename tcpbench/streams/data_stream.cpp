#include "tcpbench/streams/data_stream.hpp"

#include <fmt/format.h>
#include <linux/tcp.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>

namespace ringrun::detail::tcpbench {
namespace {

// Sends and receives block, which is cheapest. They time out this often to check for a stop.
constexpr double kBlockedSeconds = 0.02;

void set_window(int socket, int bytes) {
  for (const int name : {SO_SNDBUF, SO_RCVBUF}) {
    set_option(socket, SOL_SOCKET, name, bytes);
    if (get_option(socket, SOL_SOCKET, name) >= bytes) continue;
    throw TestRefused(
        IperfError::buffer_limit,
        fmt::format("the kernel allows no socket buffer of {} (-w)", format_bytes(bytes)),
        "raise net.core.wmem_max and net.core.rmem_max");
  }
}

void configure_tcp(int socket, const Parameters& asked) {
  if (asked.no_delay || asked.echo) set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Only the client's call has an effect: its SYN then sets the size for both directions.
  if (asked.segment_bytes != 0) set_option(socket, IPPROTO_TCP, TCP_MAXSEG, asked.segment_bytes);
  const std::string& name = asked.congestion;
  if (!name.empty() &&
      ::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), name.size()) != 0) {
    throw TestRefused(IperfError::congestion,
                      fmt::format("cannot use the congestion algorithm {} (-C)", quote(name)),
                      "see net.ipv4.tcp_allowed_congestion_control");
  }
}

double seconds_of(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
}

}  // namespace

void configure_data_socket(int socket, int family, const Parameters& asked) {
  // UDP has no autotuning, and the usual buffer holds only three offloaded batches.
  constexpr int kUdpReceiveBufferBytes = 4 * kMiB;
  if (asked.window_bytes != 0) {
    set_window(socket, asked.window_bytes);
  } else if (asked.udp) {
    set_option(socket, SOL_SOCKET, SO_RCVBUF, kUdpReceiveBufferBytes);
  }
  if (asked.type_of_service != 0) {
    set_option(socket, IPPROTO_IP, IP_TOS, asked.type_of_service);
    if (family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, asked.type_of_service);
  }
  if (const std::uint64_t rate = asked.kernel_bits_per_second / 8; rate != 0) {
    ::setsockopt(socket, SOL_SOCKET, SO_MAX_PACING_RATE, &rate, sizeof rate);
  }
  if (!asked.udp) configure_tcp(socket, asked);
  if (asked.udp && asked.dont_fragment) forbid_fragments(socket, family);
}

void Quota::set(std::int64_t bytes) noexcept {
  left_bytes_.store(bytes);
  is_set_.store(true);
}

std::size_t Quota::take(std::size_t wanted) noexcept {
  if (!is_set_.load()) return wanted;
  const auto signed_wanted = static_cast<std::int64_t>(wanted);
  return std::clamp<std::int64_t>(left_bytes_.fetch_sub(signed_wanted), 0, signed_wanted);
}

DataStream::DataStream(Descriptor socket, bool sending, const Parameters& parameters, Quota& quota,
                       PollFlag& changed, const PollFlag& stop)
    : socket_(std::move(socket)),
      sending_(sending),
      parameters_(parameters),
      quota_(quota),
      changed_(changed),
      stop_(stop) {
  set_blocking(fd());
  set_timeout(fd(), SO_SNDTIMEO, kBlockedSeconds);
  set_timeout(fd(), SO_RCVTIMEO, kBlockedSeconds);
}

DataStream::~DataStream() {
  join();
  if (!parameters_.udp && tcp_state(fd()).unsent_bytes != 0) discard_on_close(fd());
}

StreamProgress DataStream::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void DataStream::start() {
  started_at_ = now_seconds();
  thread_ = std::thread(&DataStream::run, this);
}

void DataStream::join() noexcept {
  if (!thread_.joinable()) return;
  // This wakes the reader, which then gets what is queued, and after that the end of the stream.
  if (!sending_) ::shutdown(fd(), SHUT_RD);
  thread_.join();
}

void DataStream::run() noexcept {
  sigset_t all_signals;  // for SIGPIPE, since sendfile has no MSG_NOSIGNAL
  ::sigfillset(&all_signals);
  ::pthread_sigmask(SIG_BLOCK, &all_signals, nullptr);
  std::string failure;
  try {
    if (parameters_.echo) {
      sending_ ? time_round_trips() : echo();
    } else if (parameters_.udp) {
      sending_ ? send_udp() : receive_udp();
    } else {
      sending_ ? send_tcp() : receive_tcp();
    }
  } catch (const std::exception& error) {
    failure = error.what();
  }
  // Reading this clock brings the usage up to date, which otherwise lags by a scheduler tick.
  timespec cpu_time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu_time);
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  const std::lock_guard lock(mutex_);
  progress_.ended = true;
  progress_.failure = std::move(failure);
  progress_.user_seconds = seconds_of(usage.ru_utime);
  progress_.system_seconds = seconds_of(usage.ru_stime);
  changed_.raise();
}

std::size_t DataStream::pace(std::int64_t sent_bytes, std::size_t most_blocks) {
  // Shorter sleeps would cost much CPU time, and make the rate little smoother.
  constexpr double kLeastSleepSeconds = 250e-6;
  if (parameters_.bits_per_second == 0) return stop_.raised() ? 0 : most_blocks;
  const double bytes_per_second = static_cast<double>(parameters_.bits_per_second) / 8;
  const auto block_bytes = static_cast<std::int64_t>(parameters_.block_bytes);
  // A burst is due as a whole when its first block is.
  const auto burst = static_cast<std::int64_t>(std::max<std::size_t>(1, parameters_.burst_blocks));
  const std::int64_t sent_blocks = sent_bytes / block_bytes;
  const std::int64_t burst_start_bytes = (sent_blocks - sent_blocks % burst) * block_bytes;
  const double due_at = started_at_ + static_cast<double>(burst_start_bytes) / bytes_per_second;
  if (const double now = now_seconds(); now < due_at) {
    std::array<pollfd, 1> watched{{{stop_.fd(), POLLIN}}};
    poll_until(watched, std::max(due_at, now + kLeastSleepSeconds));
  }
  if (stop_.raised()) return 0;
  const double late_blocks =
      (now_seconds() - due_at) * bytes_per_second / static_cast<double>(block_bytes);
  const std::int64_t due_bursts = 1 + static_cast<std::int64_t>(late_blocks) / burst;
  return std::min<std::size_t>(most_blocks, due_bursts * burst - sent_blocks % burst);
}

bool DataStream::count_received(const Counters& total, std::size_t progress_bytes) {
  // A peer that never pauses must not keep a stopped receiver going.
  constexpr double kLastReadsSeconds = 0.25;
  const double now = now_seconds();
  {
    const std::lock_guard lock(mutex_);
    progress_.counters = total;
    progress_.last_moved_at = now;
  }
  if (quota_.take(progress_bytes) != 0 && quota_.spent()) changed_.raise();
  if (stop_.raised()) give_up_at_ = std::min(give_up_at_, now + kLastReadsSeconds);
  return now < give_up_at_;
}

// Random, so that a link that compresses gains nothing.
void DataStream::fill_payload(std::size_t bytes) {
  buffer_ = Mapping::anonymous(round_up(bytes, sizeof(std::uint64_t)));
  if (parameters_.repeating_payload) {
    for (std::size_t at = 0; at < bytes; ++at) buffer_.data()[at] = std::byte('0' + at % 10);
    return;
  }
  auto* words = reinterpret_cast<std::uint64_t*>(buffer_.data());
  std::generate_n(words, buffer_.size() / sizeof *words, std::mt19937_64(fd()));
}

}  // namespace ringrun::detail::tcpbench
