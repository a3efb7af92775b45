#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/doctor/display.hpp"
#include "launcher/modes/doctor/documents.hpp"
#include "launcher/modes/doctor/examiner.hpp"
#include "launcher/modes/doctor/topology_file.hpp"

namespace ringrun::detail::doctor {
namespace {

// A host without RDMA is otherwise at most a warning, since jobs fall back to TCP.
void require_rdma_everywhere(const Examination& examination, std::vector<Finding>& findings) {
  for (const HostFacts& host : examination.hosts) {
    if (!host.error.empty() || host.chosen_port() != nullptr) continue;
    const std::string message = fmt::format(
        "{} cannot use RDMA: {}", host.name,
        host.rdma_error.empty()
            ? "it has no RDMA device, which --transport verbs needs; check `ibv_devices`"
            : host.rdma_error);
    std::erase_if(findings, [&message](const auto& finding) { return finding.message == message; });
    const auto place = std::ranges::find_if(
        findings, [](const auto& finding) { return finding.severity != Severity::fault; });
    findings.insert(place, {Severity::fault, host.name, "", message});
  }
}

// Returns whether it could.
bool save_topology(const std::string& file, const Examination& examination,
                   const std::vector<int>& host_of_rank) {
  const std::string obstacle = obstacle_to_topology(examination, host_of_rank);
  if (obstacle.empty()) {
    write_file(file, topology_text(examination, host_of_rank));
  } else {
    log_warning(fmt::format("{} is not written, since {}; mend that host, or leave it out",
                            quote(file), obstacle));
  }
  return obstacle.empty();
}

}  // namespace

int run_doctor(CommandLine& command) {
  constexpr std::size_t kMostBaselineBytes = 64 * kMiB;
  double seconds = kDefaultTestSeconds;
  std::string baseline_file;
  std::string save_file;
  std::string topology_file;
  std::string plot_file;
  LaunchOptions options;
  command.json_flag();
  command.seconds("-t,--time", "How long to measure each path's rate; default 0.8", seconds);
  command.text("--baseline", "FILE", "Compare with the rates that --save recorded", baseline_file);
  command.text("--save", "FILE", "Record the rates as a baseline", save_file);
  command.text("--save-topology", "FILE", "Write the measured network for `ringrun synth`",
               topology_file);
  command.text("--plot", "FILE.svg", "Draw the rates as a heat map", plot_file);
  add_launch_options(command, options);
  command.footer("The exit status is 1 if a fault is found. --transport tcp leaves out RDMA.");
  if (!command.parse()) return 0;
  if (seconds < 0.2 || seconds > 60) {
    throw Error(Fault::invalid_argument, "--time is out of range", "give 0.2 to 60 seconds");
  }
  if (options.ranks) {
    throw Error(Fault::invalid_argument, "doctor examines every host once, so it takes no -np",
                "choose the hosts with --hostfile or --hosts");
  }
  check_writable(save_file);
  check_writable(topology_file);
  check_writable(plot_file);
  std::optional<Baseline> saved;
  if (command.given("--baseline")) {
    saved = parse_baseline(read_file(baseline_file, kMostBaselineBytes), baseline_file);
  }
  const Baseline* baseline = saved ? &*saved : nullptr;

  const Placement slots =
      topology_file.empty() ? Placement{find_hosts(options)} : place_ranks(options);
  check_topology_ranks(slots.size());
  Examiner examiner(options, slots.hosts, seconds);
  if (options.dry_run) return print_dry_run(command, options, examiner.make_job());
  const Examination examination = examiner.examine(baseline);
  std::vector<Finding> findings = analyse(examination, baseline);
  if (options.runtime.transport == TransportKind::verbs) {
    require_rdma_everywhere(examination, findings);
  }
  const bool has_fault = !findings.empty() && findings[0].severity == Severity::fault;
  if (!save_file.empty()) {
    write_file(save_file, baseline_text(examination));
    if (has_fault)
      log_notice(fmt::format("the baseline in {} is of a faulty network", quote(save_file)));
  }
  const bool is_saved =
      topology_file.empty() || save_topology(topology_file, examination, slots.host_of_rank);
  if (!plot_file.empty()) write_file(plot_file, doctor_heat_map(examination));
  print_text(command.json() ? doctor_document(examination, findings) + "\n"
                            : doctor_text(examination, findings));
  return has_fault || !is_saved ? 1 : 0;
}

}  // namespace ringrun::detail::doctor
