#include <fmt/format.h>

#include <algorithm>

#include "tcpbench/protocol/json.hpp"
#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {
namespace {

// iperf3 numbers its streams 1, 3, 4, 5 and so on.
std::int64_t stream_id(std::size_t index) { return index == 0 ? 1 : index + 2; }

[[noreturn]] void refuse_results(const std::string& problem) {
  throw TestRefused(IperfError::results, "the results " + problem);
}

// The bound keeps sums over all streams within 64 bits.
double result_number(const Json& object, const char* key) {
  constexpr double kMostValue = 0x1p54;
  const auto found = object.find(key);
  if (found == object.end() || !found->is_number()) refuse_results("lack the number " + quote(key));
  const auto value = found->get<double>();
  if (value == 0x1p64) return -1;  // as iperf3 3.12 writes it
  if (value < -1 || value > kMostValue) refuse_results("have an impossible " + quote(key));
  return value;
}

std::int64_t result_count(const Json& object, const char* key) {
  return std::max<std::int64_t>(0, static_cast<std::int64_t>(result_number(object, key)));
}

StreamResult decode_stream(const Json& entry) {
  constexpr double kClockStepSeconds = 1e-9;
  StreamResult stream;
  Counters& counters = stream.counters;
  counters.bytes = result_count(entry, "bytes");
  counters.retransmits = static_cast<std::int64_t>(result_number(entry, "retransmits"));
  counters.packets = result_count(entry, "packets");
  counters.lost = result_count(entry, "errors");
  counters.jitter_seconds = std::max(0.0, result_number(entry, "jitter"));
  if (entry.contains("end_time")) {
    const double seconds = result_number(entry, "end_time") - result_number(entry, "start_time");
    counters.seconds = seconds >= kClockStepSeconds ? seconds : 0;
  }
  if (entry.contains("omitted_packets")) {
    stream.omitted_packets = result_count(entry, "omitted_packets");
    stream.omitted_lost = result_count(entry, "omitted_errors");
  }
  if (entry.contains("ringrun_out_of_order")) {
    counters.out_of_order = result_count(entry, "ringrun_out_of_order");
    counters.overflowed = result_count(entry, "ringrun_overflowed");
  }
  return stream;
}

}  // namespace

std::string encode(const Results& results) {
  Json streams = Json::array();
  int has_retransmits = -1;
  for (const StreamResult& stream : results.streams) {
    const Counters& counters = stream.counters;
    if (counters.retransmits >= 0) has_retransmits = 1;
    streams.push_back({{"id", stream_id(streams.size())},
                       {"bytes", counters.bytes},
                       {"retransmits", counters.retransmits},
                       {"jitter", counters.jitter_seconds},
                       {"errors", counters.lost},
                       {"omitted_errors", stream.omitted_lost},
                       {"packets", counters.packets},
                       {"omitted_packets", stream.omitted_packets},
                       {"start_time", 0},
                       {"end_time", counters.seconds},
                       {"ringrun_out_of_order", counters.out_of_order},
                       {"ringrun_overflowed", counters.overflowed}});
  }
  Json message{
      {"cpu_util_total", results.cpu.total_percent()}, {"cpu_util_user", results.cpu.user_percent},
      {"cpu_util_system", results.cpu.system_percent}, {"sender_has_retransmits", has_retransmits},
      {"ringrun_version", RINGRUN_VERSION_TEXT},       {"streams", std::move(streams)}};
  if (!results.congestion.empty()) message["congestion_used"] = results.congestion;
  const ServerOutput& output = results.server_output;
  if (!output.text.empty()) message["server_output_text"] = output.text;
  if (!output.json.empty()) message["server_output_json"] = parse_object(output.json);
  return to_text(message);
}

Results decode_results(std::string_view text, std::size_t stream_count) {
  const Json message = parse_object(text);
  if (!message.is_object()) refuse_results("are no JSON object");
  Results results{.from_ringrun = message.contains("ringrun_version"),
                  .cpu = {std::max(0.0, result_number(message, "cpu_util_user")),
                          std::max(0.0, result_number(message, "cpu_util_system"))}};
  results.congestion = text_at(message, "congestion_used");
  results.server_output.text = text_at(message, "server_output_text");
  if (const auto output = message.find("server_output_json");
      output != message.end() && output->is_object()) {
    results.server_output.json = to_text(*output, 2);
  }
  const auto streams = message.find("streams");
  if (streams == message.end() || !streams->is_array() || streams->size() != stream_count) {
    refuse_results(fmt::format("do not list the test's {} streams", stream_count));
  }
  for (const Json& entry : *streams) {
    if (result_count(entry, "id") != stream_id(results.streams.size())) {
      refuse_results("name an unknown stream");
    }
    results.streams.push_back(decode_stream(entry));
  }
  return results;
}

}  // namespace ringrun::detail::tcpbench
