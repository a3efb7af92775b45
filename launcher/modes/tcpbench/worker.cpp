// The two ends of a sweep: rank 0 is the client, and rank 1 the server.
#include <fmt/format.h>

#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/common/workers.hpp"
#include "launcher/modes/tcpbench/flags.hpp"
#include "tcpbench/sweep/sweep.hpp"

namespace ringrun::detail {

int run_tcpbench_worker(CommandLine& command) {
  const std::optional<TcpbenchFlags> parsed = parse_tcpbench_flags(command);
  if (!parsed) return 0;
  const TcpbenchFlags& flags = *parsed;
  const Options options = options_from_environment();
  const PortRange chosen{flags.client.port, flags.client.port};
  WorkerGroup workers(options, {.ports = command.given("-p") ? chosen : options.port_range,
                                .family = flags.client.family,
                                .first_rank = 1});
  if (workers.rank() == 0) {
    tcpbench::SweepPlan plan{flags.client.parameters};
    if (command.given("-t")) plan.seconds = plan.parameters.seconds;
    if (command.given("-O")) plan.warm_up_seconds = plan.parameters.omit_seconds;
    if (command.given("-i") && flags.print.interval_seconds > 0) {
      plan.window_seconds = flags.print.interval_seconds;
    }
    try {
      const tcpbench::Sweep sweep(workers.route_to(1).client, plan, workers.stop());
      for (const std::uint64_t bytes : flags.sizes) send_to_mode("result", sweep.measure(bytes));
    } catch (const Error& error) {
      workers.fail(
          fmt::format("cannot measure the path to {}: {}", workers.host_name(1), error.what()));
      return 1;
    }
  }
  workers.barrier();
  workers.finalize();
  return 0;
}

}  // namespace ringrun::detail
