// Doctor's worker, one on each host. It only measures; the launcher analyses the results.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "base/mapping.hpp"
#include "base/net/interfaces.hpp"
#include "launcher/modes/common/command_line.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/common/workers.hpp"
#include "launcher/modes/doctor/documents.hpp"
#include "launcher/modes/doctor/path_check.hpp"
#include "launcher/modes/rdmabench/pair_check.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail::doctor {
namespace {

struct DoctorTask {
  double seconds = 0;  // of each test of a rate
  // A digit for each sender and receiver, row by row: '1' to measure that path. Empty for all.
  std::string wanted;
  bool skips_loss = false;
};

// Returns the settings that select each of the ports that a job would use.
std::vector<VerbsSettings> survey_rdma(const VerbsSettings& settings, HostFacts& host) {
  constexpr std::size_t kMostGids = 16;
  const std::vector<RdmaPort> ports = survey_rdma_ports();
  for (const RdmaPort& port : ports) {
    host.rdma_ports.push_back({port.name(), port.state, port.active, false,
                               std::string(name_of(port.layer)), port.mtu_bytes,
                               port.gigabits_per_second * 1e9});
    host.rdma_ports.back().retransmissions = count_retransmissions(port).value_or(-1);
    std::vector<std::string>& gids = host.rdma_ports.back().gids;
    for (const Gid& gid : port.gids) {
      if (gids.size() == kMostGids) break;
      gids.push_back(fmt::format("{}: {} ({})", gid.index, gid.text(), name_of(gid.type)));
    }
  }
  if (ports.empty()) host.rdma_error = explain_unsupported_devices();
  if (ports.empty() && (settings.device.empty() || !host.rdma_error.empty())) return {};
  std::vector<VerbsSettings> rails;
  for (const RdmaPort& port : choose_equal_ports(ports, settings)) {
    std::ranges::find(host.rdma_ports, port.name(), &RdmaPortFacts::name)->chosen = true;
    VerbsSettings& rail = rails.emplace_back(settings);
    rail.device = port.device;
    rail.port = port.number;
  }
  return rails;
}

// Of a block as long as those that ranks pass through shared memory. The first copy maps its pages.
double measure_copy_bits_per_second() {
  constexpr std::size_t kBlockBytes = kMiB;
  constexpr int kCopies = 4;
  const Mapping memory = Mapping::anonymous(2 * kBlockBytes);
  std::memset(memory.data(), 1, kBlockBytes);
  double least_seconds = tcpbench::kNever;
  for (int copy = 0; copy < kCopies; ++copy) {
    const double start = tcpbench::now_seconds();
    std::memcpy(memory.data() + kBlockBytes, memory.data(), kBlockBytes);
    least_seconds = std::min(least_seconds, tcpbench::now_seconds() - start);
  }
  return 8.0 * kBlockBytes / std::max(least_seconds, 1e-6);
}

HostFacts survey_host(const VerbsSettings& settings, std::vector<VerbsSettings>& rails) {
  HostFacts host{.version = RINGRUN_VERSION_TEXT, .interfaces = network_interfaces()};
  host.copy_bits_per_second = measure_copy_bits_per_second();
  try {
    rails = survey_rdma(settings, host);
  } catch (const Error& error) {
    host.rdma_error = error.what();
  }
  // After the survey, which raises it as a job's would.
  if (const auto limit = locked_limit_bytes()) {
    host.locked_limit_bytes = static_cast<std::int64_t>(*limit);
  }
  return host;
}

class DoctorWorker {
 public:
  DoctorWorker(const DoctorTask& task, const Options& options)
      : task_(task), options_(options), workers_(options, {options.port_range}) {}

  void run() {
    const HostFacts host = survey_host(options_.verbs, rails_);
    send_to_mode("host", host);
    const auto* port = options_.transport == TransportKind::tcp ? nullptr : host.chosen_port();
    const std::vector<std::string> layers = workers_.all_gather(port ? port->link_layer : "none");

    const std::vector<Round> tcp_rounds =
        plan_rounds(workers_.size(), [this](Pair pair) { return wanted(pair); });
    // One RDMA check covers both directions.
    const std::vector<Round> rdma_rounds = plan_rounds(workers_.size(), [&](Pair pair) {
      return pair.from < pair.to && (wanted(pair) || wanted({pair.to, pair.from})) &&
             layers[pair.from] != "none" && layers[pair.from] == layers[pair.to];
    });
    rounds_ = tcp_rounds.size() + rdma_rounds.size();
    for (const Round& round : tcp_rounds) run_tcp_round(round);
    for (const Round& round : rdma_rounds) run_rdma_round(round);
    for (const auto& [peer, path] : paths_) send_to_mode("path", path);
    workers_.finalize();
  }

 private:
  bool wanted(Pair pair) const {
    return task_.wanted.empty() || task_.wanted.at(pair.from * workers_.size() + pair.to) == '1';
  }

  void announce_round() {
    if (workers_.rank() == 0) send_to_mode("progress", {rounds_done_++, rounds_});
  }

  void run_tcp_round(const Round& round) {
    announce_round();
    const auto own = std::ranges::find(round, workers_.rank(), &Pair::from);
    PathFacts* path = own == round.end() ? nullptr : &(paths_[own->to] = {own->from, own->to});
    std::optional<PathCheck> check;
    const auto run_stage = [&](const auto& stage) {
      try {
        if (path != nullptr && path->error.empty()) stage();
      } catch (const Error& error) {
        path->error = error.what();
        path->bits_per_second = 0;
      }
      workers_.barrier();
    };
    run_stage([&] {
      const PeerRoute route = workers_.route_to(path->to);
      path->silent_address = route.silent_address;
      check.emplace(route.client, task_.seconds, workers_.stop(), *path).probe();
    });
    run_stage([&] { check->measure_rate(); });
    if (!task_.skips_loss) run_stage([&] { check->measure_loss(); });
  }

  // Pairs exchange data by an all-gather, so idle workers must join in until all pairs are done.
  void run_rdma_round(const Round& round) {
    announce_round();
    for (const Pair pair : round) {
      if (pair.from == workers_.rank()) check_rdma_with(pair.to);
      if (pair.to == workers_.rank()) check_rdma_with(pair.from);
    }
    for (bool all_done = false; !all_done;) {
      const std::vector<std::string> texts = workers_.all_gather("-");
      all_done = std::all_of(texts.begin(), texts.end(), [](auto& text) { return text == "-"; });
    }
  }

  void check_rdma_with(int peer) {
    const auto path = paths_.find(peer);
    const RdmaPartner partner{
        .name = workers_.host_name(peer),
        .leads = workers_.rank() < peer,
        .local_address = path == paths_.end() ? "" : path->second.from_address,
        .exchange = [&](const std::string& text) {
          return workers_.all_gather("+" + text)[peer].substr(1);
        }};
    PathFacts unwanted;
    PathFacts& facts = path == paths_.end() ? unwanted : path->second;
    facts.rdma.error = check_rail(rails_.front(), partner, facts);
    // Ports are paired by their places, which say nothing if one host has fewer.
    const std::string count = std::to_string(facts.rdma.error.empty() ? rails_.size() : 0);
    if (partner.exchange(count) != count || !facts.rdma.error.empty()) return;
    for (const VerbsSettings& rail : std::span(rails_).subspan(1)) {
      const std::string problem = check_rail(rail, partner, facts);
      if (facts.rdma.rail_error.empty()) facts.rdma.rail_error = problem;
    }
  }

  // Returns what is wrong with it.
  std::string check_rail(const VerbsSettings& rail, const RdmaPartner& partner,
                         PathFacts& path) const {
    const RdmaPairReport report = check_rdma_pair(rail, partner, task_.seconds / 2);
    path.rdma.retransmissions += report.retransmissions;
    if (!report.problem.empty()) return report.problem;
    if (path.rdma.rails++ == 0 || report.bits_per_second_out < path.rdma.bits_per_second) {
      path.rdma.bits_per_second = report.bits_per_second_out;
      path.rdma.slowest_rail = report.path;
    }
    return "";
  }

  const DoctorTask& task_;
  const Options& options_;
  WorkerGroup workers_;
  std::vector<VerbsSettings> rails_;
  std::map<int, PathFacts> paths_;  // from this host, by receiver
  std::size_t rounds_ = 0;
  std::size_t rounds_done_ = 0;
};

}  // namespace

int run_doctor_worker(CommandLine& command) {
  DoctorTask task{.seconds = kDefaultTestSeconds};
  command.seconds("--time", "The length of a test", task.seconds);
  command.text("--paths", "MATRIX", "The paths to measure", task.wanted);
  command.flag("--rates-only", "Do not look for losses", task.skips_loss);
  if (command.parse()) DoctorWorker(task, options_from_environment()).run();
  return 0;
}

}  // namespace ringrun::detail::doctor
