#include "launcher/modes/doctor/examiner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/job/job.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/doctor/documents.hpp"
#include "launcher/modes/doctor/worker.hpp"

namespace ringrun::detail {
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

class Examiner {
 public:
  Examiner(const LaunchOptions& options, double seconds)
      : options_(options), seconds_(seconds), hosts_(find_hosts(options)) {
    if (hosts_.size() > kMostDoctorHosts) {
      throw Error(Fault::invalid_argument,
                  fmt::format("doctor examines at most {} hosts at once", kMostDoctorHosts),
                  "split the hostfile");
    }
    for (const Host& host : hosts_) examination_.hosts.push_back({host.name});
  }

  const tcpbench::Examination& examination() const { return examination_; }

  // With no `pairs`, all of them.
  void measure(const char* activity, const std::vector<tcpbench::Pair>& pairs = {}) {
    for (bool passed = false; !passed && place_workers();) {
      Job job{.placement = {hosts_, host_of_rank_},
              .command = {"doctor", "worker", "--time", std::to_string(seconds_)},
              .is_worker = true};
      if (!pairs.empty()) job.command.insert(job.command.end(), {"--paths", wanted_text(pairs)});
      Progress progress;
      job.on_line = [&](int rank, std::string_view line) {
        if (!line.starts_with(kDoctorProgressMark)) return take_facts(rank, line);
        const std::vector<std::string_view> words = split(line, ' ');
        progress.show(activity, parse_seconds(words.at(1), "a round"),
                      parse_seconds(words.at(2), "a round"));
      };
      const JobResult result = run_job(options_, job);
      passed = result.passed();
      if (!passed) give_up_on_culprit(result);
    }
  }

 private:
  // A lone host gets both ends.
  bool place_workers() {
    host_of_rank_.clear();
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      if (examination_.hosts[host].error.empty()) host_of_rank_.push_back(static_cast<int>(host));
    }
    if (host_of_rank_.size() == 1) host_of_rank_.push_back(host_of_rank_.front());
    return !host_of_rank_.empty();
  }

  std::string wanted_text(const std::vector<tcpbench::Pair>& pairs) const {
    std::vector<char> wanted(hosts_.size() * hosts_.size(), '0');
    for (const tcpbench::Pair pair : pairs) wanted[pair.from * hosts_.size() + pair.to] = '1';
    std::string text;
    for (const int from : host_of_rank_) {
      for (const int to : host_of_rank_) text += wanted[from * hosts_.size() + to];
    }
    return text;
  }

  void take_facts(int rank, std::string_view line) {
    auto facts = tcpbench::facts_from_line(line);
    const int index = host_of_rank_.at(rank);
    if (auto* host = std::get_if<tcpbench::HostFacts>(&facts)) {
      host->name = hosts_[index].name;
      examination_.hosts[index] = std::move(*host);
    } else if (auto* path = std::get_if<tcpbench::PathFacts>(&facts)) {
      path->from = index;
      path->to = host_of_rank_.at(path->to);
      examination_.add(*path);
    }
  }

  // A verdict names its culprit first. One that names no host, as after Ctrl-C, ends it all.
  void give_up_on_culprit(const JobResult& result) {
    constexpr int kRefusedStatus = 2;
    const auto place = [&](int host) { return find_host_name(result.verdict, hosts_[host].name); };
    const int culprit =
        *std::min_element(host_of_rank_.begin(), host_of_rank_.end(),
                          [&](int one, int other) { return place(one) < place(other); });
    if (place(culprit) == std::string::npos || result.exit_status == kRefusedStatus) {
      result.throw_if_failed();
    }
    examination_.hosts[culprit].error = result.verdict;
  }

  const LaunchOptions& options_;
  double seconds_;
  std::vector<Host> hosts_;
  std::vector<int> host_of_rank_;
  tcpbench::Examination examination_;
};

}  // namespace

tcpbench::Examination examine_hosts(const LaunchOptions& options, double seconds,
                                    const tcpbench::Baseline* baseline) {
  Examiner examiner(options, seconds);
  examiner.measure("measuring every pair");
  for (int repeat = 0; repeat < kMostRepeats; ++repeat) {
    const std::vector<tcpbench::Pair> pairs = doubtful_paths(examiner.examination(), baseline);
    if (pairs.empty()) break;
    examiner.measure("measuring doubtful pairs again", pairs);
  }
  return examiner.examination();
}

}  // namespace ringrun::detail
