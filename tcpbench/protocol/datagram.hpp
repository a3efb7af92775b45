// iperf3's UDP datagrams: a header of big-endian seconds, microseconds and sequence number.
#pragma once

#include <endian.h>

#include <cmath>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {

// A UDP stream opens with these two.
inline constexpr std::string_view kUdpHello = "9876";
inline constexpr std::string_view kUdpWelcome = "6789";

struct DatagramHeader {
  std::int64_t sent_us = 0;
  std::uint64_t sequence = 0;  // from 1

  static constexpr std::size_t bytes(bool wide) { return wide ? 16 : 12; }

  void write(std::byte* to, bool wide) const {
    const std::uint32_t words[] = {htobe32(sent_us / 1'000'000), htobe32(sent_us % 1'000'000),
                                   htobe32(wide ? sequence >> 32 : sequence), htobe32(sequence)};
    std::memcpy(to, words, bytes(wide));
  }

  static DatagramHeader read(const std::byte* from, bool wide) {
    std::uint32_t words[4] = {};
    std::memcpy(words, from, bytes(wide));
    const std::uint64_t first = be32toh(words[2]);
    return {std::int64_t{be32toh(words[0])} * 1'000'000 + be32toh(words[1]),
            wide ? first << 32 | be32toh(words[3]) : first};
  }
};

// Works out loss, reordering and jitter (as in RFC 3550) from the datagrams that arrive.
class DatagramCounter {
 public:
  explicit DatagramCounter(bool wide) : wide_(wide) {}

  // `arrived_ns` may be from any clock, since only changes in the transit time count.
  void count(const std::byte* datagram, std::size_t bytes, std::int64_t arrived_ns) {
    constexpr std::int64_t kMostStep = std::int64_t{1} << 31;
    if (bytes < DatagramHeader::bytes(wide_)) return;
    const DatagramHeader header = DatagramHeader::read(datagram, wide_);
    // A 32-bit sequence wraps within minutes on a fast link.
    const std::uint64_t difference = header.sequence - counters_.packets;
    const std::int64_t step =
        wide_ ? static_cast<std::int64_t>(difference) : static_cast<std::int32_t>(difference);
    counters_.bytes += static_cast<std::int64_t>(bytes);
    if (step > 0 && step < kMostStep) {
      counters_.packets += step;
      counters_.lost += step - 1;
    } else {
      ++counters_.out_of_order;
      if (counters_.lost > 0) --counters_.lost;
    }
    // Datagrams that left and arrived as one batch are one sample, or they would dilute the jitter.
    const std::int64_t transit_ns = arrived_ns - header.sent_us * 1000;
    if (arrived_ns == last_arrived_ns_ && transit_ns == last_transit_ns_) return;
    if (last_arrived_ns_ >= 0) {
      const double change_ns = std::abs(static_cast<double>(transit_ns - last_transit_ns_));
      counters_.jitter_seconds += (change_ns * 1e-9 - counters_.jitter_seconds) / 16;
    }
    last_arrived_ns_ = arrived_ns;
    last_transit_ns_ = transit_ns;
  }

  const Counters& counters() const { return counters_; }

 private:
  bool wide_;
  Counters counters_;
  std::int64_t last_arrived_ns_ = -1;
  std::int64_t last_transit_ns_ = 0;
};

}  // namespace ringrun::detail::tcpbench
