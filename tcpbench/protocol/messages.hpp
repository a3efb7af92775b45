// The messages of iperf3's control protocol. Keys that start with "ringrun" are our additions,
// which iperf3 ignores.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail::tcpbench {

inline constexpr std::uint16_t kDefaultPort = 5201;
inline constexpr std::size_t kCookieBytes = 37;  // with its NUL
inline constexpr std::size_t kMostParameterBytes = 8 * kKiB;
inline constexpr std::size_t kMostResultBytes = kMiB;
inline constexpr std::size_t kMostResultBytesWithOutput = 64 * kMiB;  // see ServerOutput
inline constexpr int kMostStreams = 128;
inline constexpr int kHighestCpu = 1023;
inline constexpr std::uint64_t kDefaultTcpBlockBytes = 128 * kKiB;
inline constexpr std::uint64_t kMostTcpBlockBytes = kMiB;
inline constexpr std::uint64_t kLeastUdpBlockBytes = 16;
inline constexpr std::uint64_t kMostUdpBlockBytes = 65507;

enum class TestState : std::int8_t {
  server_error = -2,
  access_denied = -1,
  test_start = 1,
  test_running = 2,
  test_end = 4,
  exchange_parameters = 9,
  create_streams = 10,
  server_terminate = 11,
  client_terminate = 12,
  exchange_results = 13,
  display_results = 14,
  done = 16,
};

// iperf3's error numbers, which follow TestState::server_error.
enum class IperfError : std::int32_t {
  duration = 5,
  stream_count = 6,
  block_size = 7,
  buffer_size = 8,
  segment_size = 10,
  omit = 12,
  not_implemented = 13,
  burst = 15,
  udp_block_size = 20,
  type_of_service = 21,
  total_rate = 27,
  server_duration = 37,
  parameters = 114,
  results = 117,
  busy = 121,
  buffer_limit = 124,
  affinity = 132,
  congestion = 134,
  authorisation = 142,
  stream_connect = 203,
};
std::string describe(IperfError reason);

// A test that cannot be run as asked. A server passes the reason on to its client.
class TestRefused : public Error {
 public:
  TestRefused(IperfError reason, const std::string& what_failed, std::string_view remedy = {})
      : Error(Fault::invalid_argument, what_failed, remedy), reason_(reason) {}
  IperfError reason() const noexcept { return reason_; }

 private:
  IperfError reason_;
};

// What the client asks for. A block is one write or one datagram. 0 means no limit, or the default.
struct Parameters {
  bool udp = false;
  bool reverse = false;
  bool bidirectional = false;
  bool no_delay = false;
  bool zero_copy = false;
  bool wide_sequence = false;
  bool repeating_payload = false;
  bool dont_fragment = false;
  bool no_offload = false;  // one datagram at a time through the network stack
  bool echo = false;        // the server returns each block, and the client times the round trip
  bool get_server_output = false;
  double seconds = 10;
  double omit_seconds = 0;
  std::uint64_t total_bytes = 0;
  std::uint64_t total_blocks = 0;
  std::uint64_t streams = 1;  // in each direction
  std::uint64_t block_bytes = 0;
  std::uint64_t bits_per_second = 0;  // of each stream
  std::uint64_t kernel_bits_per_second = 0;
  std::uint64_t burst_blocks = 0;
  std::uint64_t window_bytes = 0;
  std::uint64_t segment_bytes = 0;
  std::uint64_t type_of_service = 0;
  std::string congestion;
  std::optional<int> server_cpu;
  std::string title;  // these two are the user's labels, for the reports of both ends
  std::string extra_data;
  bool from_ringrun = true;

  std::size_t socket_count() const { return streams * (bidirectional ? 2 : 1); }
  bool client_sends_on(std::size_t socket) const { return !reverse && socket < streams; }
  std::uint64_t quota_bytes() const {
    return total_bytes != 0 ? total_bytes : total_blocks * block_bytes;
  }
  bool operator==(const Parameters&) const = default;
};

// What one end of a stream counted in some period.
struct Counters {
  double seconds = 0;
  std::int64_t bytes = 0;
  std::int64_t retransmits = -1;  // -1: not known at this end
  std::int64_t packets = 0;       // at a receiver, with the lost ones
  std::int64_t lost = 0;
  std::int64_t out_of_order = 0;
  std::int64_t overflowed = 0;  // lost because the receiver's socket was full
  double jitter_seconds = 0;

  double bits_per_second() const {
    return seconds > 0 ? 8 * static_cast<double>(bytes) / seconds : 0;
  }
  double lost_percent() const {
    return packets > 0 ? 100 * static_cast<double>(lost) / static_cast<double>(packets) : 0;
  }
};

struct CpuUse {
  double user_percent = 0;  // of one CPU
  double system_percent = 0;
  double total_percent() const { return user_percent + system_percent; }
};

struct StreamResult {
  Counters counters;  // as on the wire: `packets` and `lost` include the omitted period
  std::int64_t omitted_packets = -1;  // -1: iperf3 before 3.14 does not say
  std::int64_t omitted_lost = -1;
};

// What a server has printed of a test, for a client that asks. Either may be empty.
struct ServerOutput {
  std::string text;
  std::string json;  // an object
};

struct Results {
  bool from_ringrun = true;
  CpuUse cpu;
  std::string congestion;
  std::vector<StreamResult> streams;  // in the order of connection
  ServerOutput server_output;
};

// These throw TestRefused. check_limits() accepts 0 for a size whose default depends on the path.
void check_limits(const Parameters& parameters);
Parameters decode_parameters(std::string_view text);
Results decode_results(std::string_view text, std::size_t stream_count);

std::string encode(const Parameters& parameters);
std::string encode(const Results& results);

std::string random_letters(std::size_t count);
std::string make_cookie(const std::string& prefix);  // without the NUL
// Whether these bytes can be a cookie or the start of one.
bool may_be_cookie(std::string_view bytes);

}  // namespace ringrun::detail::tcpbench
