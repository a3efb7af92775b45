// The values of flags, as iperf3's users write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ringrun::detail::tcpbench {

// These throw Fault::invalid_argument, naming `what` (such as "--bitrate") and the text.

// "100M", "1.5g", "10Mbps" or "10 Mbit/s", in powers of 1000.
std::uint64_t parse_bit_rate(std::string_view text, std::string_view what);
// "64K" or "0.1M", in powers of 1024. A fraction of a byte is dropped.
std::uint64_t parse_amount(std::string_view text, std::string_view what);
// Both return the IP header's whole byte. Numbers are as in C: 52, 064 or 0x34.
std::uint8_t parse_type_of_service(std::string_view text, std::string_view what);
std::uint8_t parse_dscp(std::string_view text, std::string_view what);  // also "ef" or "AF41"

// Removes "%DEVICE" from a host and returns the device. A link-local address keeps its zone.
std::string take_device(std::string& host);

}  // namespace ringrun::detail::tcpbench
