// `ringrun synth`, in a program of its own because CBC and nauty are slow to load.
#include <fmt/format.h>

#include <chrono>

#include "base/error.hpp"
#include "collectives/msccl/xml.hpp"
#include "launcher/modes/common/failure.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/synth/report.hpp"

namespace ringrun::detail::synthesis {
namespace {

void save_schedule(const Schedule& schedule, const std::string& path) {
  std::string text;
  write_msccl(schedule, [&text](std::string_view piece) { text += piece; });
  write_file(path, text);
}

int run_synth(CommandLine& command) {
  SynthesisRequest request;
  std::string topology_path;
  std::string collective;
  std::string output_path;
  std::string plot_path;
  int ranks = 0;
  std::vector<std::string> collectives;
  collectives.reserve(kSynthesized.size());
  for (const Collective each : kSynthesized) collectives.emplace_back(key_of(each));

  command.json_flag();
  command.text("--topology", "FILE", "The network, as a graph or a shape", topology_path);
  command.choice("--collective", collectives, "What to make a schedule for", collective);
  command.bytes("--size", "The larger of a rank's two buffers", request.bytes);
  command.integer("--root", "The root of a bcast", request.root, 0, kMaxRanks - 1);
  command.integer("-n,--np", "Require the topology to have this many ranks", ranks, 1, kMaxRanks);
  command.choice("--executor", {kExecutorKeys.begin(), kExecutorKeys.end()},
                 "Keep within the limits of this GPU executor", request.executor);
  command.text("-o,--output", "FILE", "Write the schedule as MSCCL XML", output_path);
  command.text("--plot", "FILE", "Draw link use over time, as SVG", plot_path);
  command.seconds("--time-limit", "Stop searching after this long", request.time_limit_seconds);
  bool dry_run = false;
  command.flag("--dry-run", "Check the topology, and make nothing", dry_run);
  LaunchOptions unused;  // every mode takes them, and this one starts no job
  command.begin_unused_flags();
  add_launch_options(command, unused);
  if (!command.parse()) return 0;
  for (const char* flag : {"--topology", "--collective", "--size"}) {
    if (command.given(flag)) continue;
    throw Error(Fault::invalid_argument, fmt::format("{} is missing", flag),
                "run `ringrun synth --topology FILE --collective allgather --size 1G -o FILE.xml`");
  }
  request.collective = *find_named<Collective>(kCollectiveKeys, collective);
  if (command.given("--root") && !has_root(request.collective)) {
    throw Error(Fault::invalid_argument, collective + " has no root", "leave out --root");
  }
  check_writable(output_path);
  check_writable(plot_path);

  InterruptionDocument on_interruption(command.json());
  const auto start = std::chrono::steady_clock::now();
  const Network network(parse_topology(read_file(topology_path, kMaxTopologyBytes), topology_path));
  if (ranks != 0 && ranks != network.ranks()) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} has {} ranks, not {}", topology_path, network.ranks(), ranks));
  }
  if (dry_run) {
    on_interruption.disarm();
    print_text(command.json() ? "{\"dry_run\": true}\n"
                              : fmt::format("would make a schedule for {} on {} ranks\n",
                                            collective, network.ranks()));
    return 0;
  }
  Progress progress;
  request.show = [&progress](std::string_view activity, double done, double total) {
    progress.show(activity, done, total);
  };
  const Synthesis synthesis = synthesize(network, request);
  if (!output_path.empty()) {
    progress.show("writing");
    save_schedule(synthesis.schedule, output_path);
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  const Outcome outcome{network, request, synthesis, taken.count()};
  if (!plot_path.empty()) write_file(plot_path, plot_link_use(outcome));
  progress.clear();
  on_interruption.disarm();
  print_outcome(outcome, command.json());
  return 0;
}

}  // namespace
}  // namespace ringrun::detail::synthesis

int main(int argc, char** argv) {
  using namespace ringrun::detail;
  static constexpr Mode kModes[] = {
      {"synth", "Make a schedule for a network", synthesis::run_synth}};
  return run_side_program(kModes, argc, argv);
}
