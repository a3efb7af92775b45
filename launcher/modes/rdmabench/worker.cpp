// The two ranks of `ringrun rdmabench`.
#include <fmt/format.h>

#include <algorithm>

#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/rdmabench/settings.hpp"
#include "runtime/options/options.hpp"
#include "runtime/private_api.h"

namespace ringrun::detail {
namespace {

constexpr std::uint64_t kUsualChecks = 4;
constexpr std::uint64_t kMostCountedPings = 1000;

void check_call(ringrun_status status) {
  if (status != RINGRUN_OK) throw Error(static_cast<Fault>(status), ringrun_error_message());
}

std::string exchange_with_other_rank(ringrun_comm* world, const std::string& text) {
  const int other = 1 - ringrun_rank(world);
  check_call(ringrun_send(world, text.data(), text.size(), other, 0, nullptr));
  std::string answer(4 * kKiB, '\0');
  ringrun_envelope envelope{};
  check_call(ringrun_recv(world, answer.data(), answer.size(), other, 0, &envelope, nullptr));
  answer.resize(envelope.bytes);
  return answer;
}

nlohmann::ordered_json measure_point(RdmaTester& tester, const RdmaBenchSettings& settings,
                                     RdmaOp op, std::size_t bytes) {
  const Burst burst{op, bytes, settings.is_two_way ? Initiator::both : Initiator::leader};
  // This is also the warm-up, and reaches every queue pair.
  RdmaChecks checks = check_payloads(
      tester, burst, std::max<std::uint64_t>(settings.shape.queue_pairs, kUsualChecks));
  const RdmaRate rate = measure_rate(tester, burst, settings.length);
  const RdmaLatency latency = measure_latency(
      tester, burst,
      {settings.length.seconds / 4, std::min(settings.length.messages, kMostCountedPings)});
  if (settings.checks_all) {
    const RdmaChecks more =
        check_payloads(tester, burst, rate.messages / (settings.is_two_way ? 2 : 1));
    checks = {checks.messages + more.messages, checks.wrong + more.wrong};
  }
  return {{"op", name_of(op)},
          {"bytes", bytes},
          {"bits_per_second", rate.bits_per_second(bytes)},
          {"messages_per_second", rate.messages_per_second()},
          {"median_us", latency.median_us},
          {"p99_us", latency.p99_us},
          {"messages", rate.messages},
          {"checked_messages", checks.messages},
          {"verified", checks.wrong == 0}};
}

void measure_all(ringrun_comm* world, RdmaBenchSettings settings) {
  const int other = 1 - ringrun_rank(world);
  const RdmaPartner partner{.name = fmt::format("{} ({})", format_ranks({other}),
                                                ringrun_private_host_name(world, other)),
                            .leads = other == 1,
                            .exchange = [world](const std::string& text) {
                              return exchange_with_other_rank(world, text);
                            }};
  Lockstep lockstep(partner);
  settings.shape.most_bytes = std::ranges::max(settings.sizes);
  RdmaTester tester(options_from_environment().verbs, settings.shape, lockstep);
  if (partner.leads) send_to_mode("path", tester.first_pair().describe());
  for (const RdmaOp op : settings.ops) {
    for (const std::uint64_t bytes : settings.sizes) {
      const auto result = measure_point(tester, settings, op, bytes);
      if (partner.leads) send_to_mode("result", result);
    }
  }
}

// The transport's errors suggest TCP, which is no help to someone who is measuring RDMA.
std::string without_tcp_advice(std::string message) {
  for (const std::string_view advice :
       {"; or use --transport tcp", ", or use --transport tcp", "; use --transport tcp"}) {
    if (message.ends_with(advice)) message.resize(message.size() - advice.size());
  }
  return message;
}

int run_worker(CommandLine& command) {
  RdmaBenchSettings settings;
  settings.declare(command);
  if (!command.parse()) return 0;

  ringrun_runtime* runtime = nullptr;
  if (ringrun_init(0, &runtime) != RINGRUN_OK) return report_start_failure(ringrun_error_message());
  try {
    measure_all(ringrun_world(runtime), settings);
  } catch (const std::exception& error) {
    ringrun_private_fail(runtime, without_tcp_advice(error.what()).c_str());
  }
  check_call(ringrun_finalize(runtime));
  return 0;
}

}  // namespace
}  // namespace ringrun::detail

int main(int argc, char** argv) {
  using namespace ringrun::detail;
  static constexpr Mode kModes[] = {{"rdmabench-worker", "", run_worker}};
  return run_side_program(kModes, argc, argv);
}
