// One data socket and the thread that keeps it busy.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/mapping.hpp"
#include "tcpbench/net/socket.hpp"
#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {

// Applies -w, -M, -C and the like. Throws TestRefused if the kernel will not.
void configure_data_socket(int socket, int family, const Parameters& parameters);
// Whether the streams ask for GSO and GRO. The block size must be settled.
bool uses_offload(const Parameters& asked);

// The bytes that the streams of one direction may still move. There is no limit until it is set.
class Quota {
 public:
  void set(std::int64_t bytes) noexcept;
  // Returns how many of `wanted` were left.
  std::size_t take(std::size_t wanted) noexcept;
  bool spent() const noexcept { return is_set_.load() && left_bytes_.load() <= 0; }

 private:
  std::atomic<bool> is_set_{false};
  std::atomic<std::int64_t> left_bytes_{0};
};

// What a stream's thread has done so far.
struct StreamProgress {
  Counters counters;         // without `seconds` and `retransmits`
  double last_moved_at = 0;  // kept by receivers
  bool ended = false;
  bool closed_by_peer = false;
  std::string failure;
  double user_seconds = 0;  // these two are set when it ends
  double system_seconds = 0;
};

class DataStream {
 public:
  // `changed` is raised when the thread ends, and when it spends the quota.
  DataStream(Descriptor socket, bool sending, const Parameters& parameters, Quota& quota,
             PollFlag& changed, const PollFlag& stop);
  DataStream(const DataStream&) = delete;
  DataStream& operator=(const DataStream&) = delete;
  ~DataStream();

  int fd() const noexcept { return socket_.get(); }
  bool sending() const noexcept { return sending_; }
  StreamProgress progress() const;

  void start();
  // Raise `stop` first. A receiver still reads what has arrived.
  void join() noexcept;
  const std::vector<double>& round_trip_seconds() const { return round_trip_seconds_; }

 private:
  void run() noexcept;
  void send_tcp();
  void receive_tcp();
  void time_round_trips();
  void echo();
  void send_udp();
  void receive_udp();

  // Paces to -b: sleeps until more is due. Returns how many blocks may be sent, or 0 to stop.
  std::size_t pace(std::int64_t sent_bytes, std::size_t most_blocks);
  // These return false if the stream has ended.
  bool write_fully(std::size_t bytes, int file = -1);
  bool read_fully(std::size_t bytes);
  bool should_retry(ssize_t result);
  bool count_received(const Counters& total, std::size_t progress_bytes);
  void fill_payload(std::size_t bytes);

  Descriptor socket_;
  const bool sending_;
  const Parameters& parameters_;
  Quota& quota_;
  PollFlag& changed_;
  const PollFlag& stop_;
  Mapping buffer_;
  double started_at_ = 0;
  double give_up_at_ = kNever;
  std::vector<double> round_trip_seconds_;

  mutable std::mutex mutex_;
  StreamProgress progress_;
  std::thread thread_;
};

}  // namespace ringrun::detail::tcpbench
