#include "launcher/modes/doctor/examiner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/doctor/documents.hpp"

namespace ringrun::detail::doctor {
namespace {

constexpr std::size_t kMostDoctorHosts = 256;
constexpr int kMostRepeats = 2;

// Where `name` first stands in `text` as a whole word.
std::size_t find_host_name(const std::string& text, const std::string& name) {
  const auto joins = [&text](std::size_t at) {
    return at < text.size() && (std::isalnum(text[at] & 0xff) != 0 || text[at] == '-' ||
                                text[at] == '.' || text[at] == '_');
  };
  std::size_t at = text.find(name);
  while (at != std::string::npos && (joins(at - 1) || joins(at + name.size()))) {
    at = text.find(name, at + 1);
  }
  return at;
}

}  // namespace

Examiner::Examiner(const LaunchOptions& options, std::vector<Host> hosts, double seconds)
    : options_(options), seconds_(seconds), hosts_(std::move(hosts)) {
  if (hosts_.size() > kMostDoctorHosts) {
    throw Error(Fault::invalid_argument,
                fmt::format("doctor examines at most {} hosts at once", kMostDoctorHosts),
                "split the hostfile");
  }
  for (const Host& host : hosts_) examination_.hosts.push_back({host.name});
}

Job Examiner::make_job(const std::vector<Pair>& pairs) const {
  std::vector<int> usable;
  for (std::size_t host = 0; host < hosts_.size(); ++host) {
    if (examination_.hosts[host].error.empty()) usable.push_back(static_cast<int>(host));
  }
  if (usable.size() == 1) usable.push_back(usable.front());  // a lone host gets both ends
  Job job{{hosts_, usable},
          {"doctor", "worker", "--time", std::to_string(seconds_)},
          /*is_worker=*/true};
  if (skips_loss_) job.command.emplace_back("--rates-only");
  if (pairs.empty()) return job;

  std::string by_host(hosts_.size() * hosts_.size(), '0');
  for (const Pair pair : pairs) by_host[pair.from * hosts_.size() + pair.to] = '1';
  std::string by_rank;
  for (const int from : usable) {
    for (const int to : usable) by_rank += by_host[from * hosts_.size() + to];
  }
  job.command.insert(job.command.end(), {"--paths", by_rank});
  return job;
}

Examination Examiner::examine(const Baseline* baseline) {
  measure("measuring every pair");
  load_uplinks();
  for (int repeat = 0; repeat < kMostRepeats; ++repeat) {
    const std::vector<Pair> pairs = doubtful_paths(examination_, baseline);
    if (pairs.empty()) break;
    measure("measuring doubtful pairs again", pairs);
  }
  return examination_;
}

Examination Examiner::map_network() {
  skips_loss_ = true;
  measure("measuring every pair");
  load_uplinks();
  return examination_;
}

void Examiner::measure(const char* activity, const std::vector<Pair>& pairs) {
  for (Job job = make_job(pairs); job.placement.size() > 0; job = make_job(pairs)) {
    if (run(activity, job)) return;
  }
}

void Examiner::load_uplinks() {
  for (LoadPlan plan = plan_load(examination_); std::ssize(plan.hosts) >= kLeastHostsToDivide;
       plan = plan_load(examination_)) {
    const Job job{{hosts_, plan.hosts},
                  {"doctor", "load-worker", "--time", std::to_string(seconds_), "--plan",
                   nlohmann::ordered_json(plan).dump()},
                  /*is_worker=*/true};
    if (run("loading the links between switches", job)) return;
  }
}

// Returns false if a host has failed.
bool Examiner::run(const char* activity, const Job& job) {
  Progress progress;
  const JobResult result = run_workers(options_, job, [&](const WorkerMessage& message) {
    if (message.kind != "progress") return record_facts(job.placement.host_of_rank, message);
    const int done = message.body.at(0);
    const int total = message.body.at(1);
    progress.show(total > 0 ? activity : fmt::format("{}, round {}", activity, done + 1), done,
                  total);
  });
  if (!result.passed()) record_failure(job.placement.host_of_rank, result);
  return result.passed();
}

void Examiner::record_facts(const std::vector<int>& host_of_rank, const WorkerMessage& message) {
  const int index = host_of_rank.at(message.rank);
  if (message.kind == "host") {
    examination_.hosts[index] = message.body.get<HostFacts>();
    examination_.hosts[index].name = hosts_[index].name;
  } else if (message.kind == "uplinks") {
    examination_.uplinks = message.body.get<std::vector<Uplink>>();
    for (Uplink& uplink : examination_.uplinks) {
      for (int& host : uplink.hosts) host = host_of_rank.at(host);
    }
  } else {
    auto path = message.body.get<PathFacts>();
    path.from = index;
    path.to = host_of_rank.at(path.to);
    examination_.add(path);
  }
}

// The first host that a verdict names is the one that failed. A verdict that names none, as after
// Ctrl-C, or that is about bad usage, ends the examination.
void Examiner::record_failure(const std::vector<int>& host_of_rank, const JobResult& result) {
  const auto position = [&](int host) { return find_host_name(result.verdict, hosts_[host].name); };
  const int culprit = std::ranges::min(host_of_rank, {}, position);
  if (position(culprit) == std::string::npos || result.exit_status == kBadUsageStatus) {
    result.throw_if_failed();
  }
  examination_.hosts[culprit].error = result.verdict;
}

}  // namespace ringrun::detail::doctor
