#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "launcher/modes/doctor/blame.hpp"
#include "launcher/modes/doctor/findings.hpp"
#include "tcpbench/sweep/statistics.hpp"

namespace ringrun::detail::doctor {
namespace {

using Figure = double PathFacts::*;
using PathTest = std::function<bool(const PathFacts&)>;
using PathText = std::function<std::string(const PathFacts&)>;

constexpr double kUnfairShare = 0.5;  // of an even share, which a short stream may well not get

struct Symptom {
  Severity severity;
  std::string name;  // goes on with "at h2" or "between h1 and h2"
  PathTest is_bad;
  PathText evidence;
  std::string remedy;
  bool needs_confirming = true;
};

struct Protocol {
  const char* name;
  double (*rate)(const PathFacts&);
  std::string (*origin)(const PathFacts&);  // of that rate, as the end of a sentence
  bool is_bound_by_link;                    // the speed that the IP interface states
};

constexpr Protocol kTcp{"TCP", [](const PathFacts& path) { return path.bits_per_second; },
                        [](const PathFacts&) { return std::string(); }, true};
constexpr Protocol kRdma{"RDMA", [](const PathFacts& path) { return path.rdma.bits_per_second; },
                         [](const PathFacts& path) {
                           return path.rdma.rails > 1 ? ", from " + path.rdma.slowest_rail : "";
                         },
                         false};

class PathAnalyser {
 public:
  PathAnalyser(const Examination& examination, const Baseline* baseline)
      : exam_(examination), baseline_(baseline) {
    std::vector<double> variations;
    for (const PathFacts& path : exam_.paths) {
      all_.push_back(&path);
      if (!path.rdma.error.empty() || path.rdma.bits_per_second > 0) rdma_tried_.push_back(&path);
      if (path.rdma.bits_per_second > 0) over_rdma_.push_back(&path);
      if (!path.error.empty()) continue;
      over_tcp_.push_back(&path);
      if (!shares_uplink(path)) variations.push_back(path.variation_percent);
    }
    // If most rates are unsteady, as on busy hosts, only a wider gap counts as a fault.
    slow_share_ = tcpbench::percentile(variations, 50) > 10 ? 0.35 : kSlowShare;
  }

  std::vector<Finding> run() {
    analyse_reach();
    analyse_mtu();
    const std::size_t first_by_threshold = findings_.size();
    analyse_loss(&PathFacts::lost_percent, 0.3, "packet loss",
                 "of datagrams vanish on the idle path");
    analyse_loss(&PathFacts::retransmit_percent, 1, "TCP retransmissions",
                 "of segments are resent at half its rate");
    analyse_rate(over_tcp_, kTcp);
    analyse_rate(over_rdma_, kRdma);
    if (baseline_ != nullptr) analyse_against_baseline();
    drop_links_of_faulty_hosts(first_by_threshold);
    analyse_minor_symptoms();
    look_for(
        {Severity::note, "RDMA retransmissions",
         [](auto& path) { return path.rdma.retransmissions > 0; },
         [](auto& path) { return fmt::format("the port counted {}", path.rdma.retransmissions); },
         "on RoCE, give --traffic-class the class that the switches keep lossless"},
        over_rdma_);
    return std::move(findings_);
  }

 private:
  const std::string& name(int host) const { return exam_.hosts[host].name; }
  std::string arrow(const PathFacts& path) const {
    return fmt::format("{} to {}", name(path.from), name(path.to));
  }

  // Doctor's other streams competed with such a path while it was measured.
  bool shares_uplink(const PathFacts& path) const {
    return std::isfinite(exam_.fair_share_bits_per_second(path));
  }

  // Warnings and notes skip the paths that a fault already explains.
  void look_for(const Symptom& symptom, const Paths& among) {
    Paths measured;
    Paths bad;
    for (const PathFacts* path : among) {
      if (symptom.severity != Severity::fault &&
          (faulty_paths_.contains(path) || faulty_hosts_.contains(path->from) ||
           faulty_hosts_.contains(path->to))) {
        continue;
      }
      measured.push_back(path);
      if (symptom.is_bad(*path)) bad.push_back(path);
    }
    for (const Culprit& culprit :
         assign_blame(static_cast<int>(exam_.hosts.size()), measured, bad)) {
      findings_.push_back(describe(symptom, culprit));
      if (symptom.severity != Severity::fault) continue;
      faulty_paths_.insert(culprit.paths.begin(), culprit.paths.end());
      if (culprit.kind == Culprit::Kind::host) faulty_hosts_.insert(culprit.host);
    }
  }

  Finding describe(const Symptom& symptom, const Culprit& culprit) const {
    const PathFacts& example = *culprit.paths.front();
    Finding finding{symptom.severity, culprit.host < 0 ? "" : name(culprit.host)};
    std::string place;
    if (culprit.kind == Culprit::Kind::host) {
      const auto sent =
          static_cast<std::size_t>(std::count_if(culprit.paths.begin(), culprit.paths.end(),
                                                 [&](auto* p) { return p->from == culprit.host; }));
      place = fmt::format("at {}{}", finding.host,
                          sent == 0                      ? ", when it receives"
                          : sent == culprit.paths.size() ? ", when it sends"
                                                         : ", both ways");
    } else if (culprit.kind == Culprit::Kind::network) {
      place = "across the network";
    } else {
      finding.peer = name(example.to);
      place = culprit.paths.size() == 1
                  ? "from " + arrow(example)
                  : fmt::format("between {} and {}", finding.host, finding.peer);
    }
    finding.message = fmt::format("{} {}: {}", symptom.name, place, symptom.evidence(example));
    if (culprit.paths.size() > 1) {
      finding.message +=
          fmt::format(" ({}, one of {} such paths)", arrow(example), culprit.paths.size());
    }
    finding.message += "; " + symptom.remedy;
    for (const PathFacts* path : culprit.paths) {
      if (symptom.needs_confirming) finding.paths.push_back({path->from, path->to});
    }
    return finding;
  }

  // The figure of a healthy path: the median over hosts of each host's best. That holds even if
  // half of the hosts are faulty or one pair is unusually good. `sign` is -1 where less is better.
  double typical(const Paths& paths, const std::function<double(const PathFacts&)>& figure,
                 int sign) const {
    std::map<int, double> best;
    for (const PathFacts* path : paths) {
      const double cost = -sign * figure(*path);
      for (const int host : {path->from, path->to}) {
        double& known = best.try_emplace(host, cost).first->second;
        known = std::min(known, cost);
      }
    }
    std::vector<double> costs;
    costs.reserve(best.size());
    for (const auto& [host, cost] : best) costs.push_back(cost);
    return costs.empty() ? 0 : -sign * tcpbench::percentile(costs, 50);
  }

  void analyse_reach() {
    look_for({Severity::fault, "unreachable over TCP",
              [](auto& path) { return !path.error.empty(); }, [](auto& path) { return path.error; },
              "check cables, routes and firewalls (--port-range chooses the ports)"},
             all_);
    look_for({Severity::fault, "unreachable over RDMA",
              [](auto& path) { return !path.rdma.error.empty(); },
              [](auto& path) { return path.rdma.error; }, "see docs/rdma.md"},
             rdma_tried_);
    minor_.push_back({Severity::warning, "a dead rail",
                      [](auto& path) { return !path.rdma.rail_error.empty(); },
                      [](auto& path) { return path.rdma.rail_error; },
                      "jobs go on without it, and --device leaves it out"});
  }

  int interface_mtu(int host, const std::string& address) const {
    const Interface* interface = exam_.hosts[host].interface_with(address);
    return interface == nullptr ? 0 : interface->mtu_bytes;
  }
  int sender_mtu(const PathFacts& path) const {
    return interface_mtu(path.from, path.from_address);
  }
  int receiver_mtu(const PathFacts& path) const { return interface_mtu(path.to, path.to_address); }
  int rdma_mtu(int host) const {
    const RdmaPortFacts* port = exam_.hosts[host].chosen_port();
    return port == nullptr ? 0 : port->mtu_bytes;
  }

  void analyse_mtu() {
    const auto two_mtus = [this](const PathFacts& path, int sender_bytes, int receiver_bytes) {
      return fmt::format("{} has {} and {} has {}", name(path.from), sender_bytes, name(path.to),
                         receiver_bytes);
    };
    const auto differ = [](int one, int other) { return one != 0 && other != 0 && one != other; };
    Paths connected;
    std::copy_if(all_.begin(), all_.end(), std::back_inserter(connected),
                 [](auto* path) { return !path->to_address.empty(); });
    look_for({Severity::fault, "MTU mismatch",
              [&](auto& path) { return differ(sender_mtu(path), receiver_mtu(path)); },
              [&](auto& path) { return two_mtus(path, sender_mtu(path), receiver_mtu(path)); },
              "give all interfaces on a network one MTU", false},
             connected);
    const auto expected = [this](const PathFacts& path) {
      return std::min(path.route_mtu_bytes, receiver_mtu(path));
    };
    look_for({Severity::fault, "MTU mismatch",
              [&](auto& path) {
                return path.largest_packet_bytes != 0 && path.largest_packet_bytes < expected(path);
              },
              [&](auto& path) {
                return fmt::format("packets above {} bytes vanish, though the hosts allow {}",
                                   path.largest_packet_bytes, expected(path));
              },
              "raise the MTU of the switch port or tunnel, or lower the hosts'"},
             connected);
    look_for({Severity::fault, "RDMA MTU mismatch",
              [&](auto& path) { return differ(rdma_mtu(path.from), rdma_mtu(path.to)); },
              [&](auto& path) { return two_mtus(path, rdma_mtu(path.from), rdma_mtu(path.to)); },
              "such pairs use the smaller, so give all ports one MTU", false},
             rdma_tried_);
  }

  void analyse_loss(Figure percent, double least_percent, const char* what, const char* meaning) {
    const double usual = typical(over_tcp_, std::mem_fn(percent), -1);
    Symptom symptom{
        Severity::fault, what,
        [=](auto& path) { return path.*percent >= std::max(least_percent, 10 * usual); },
        [=](auto& path) { return fmt::format("{:.2g}% {}", path.*percent, meaning); },
        "check cables, optics and the ports' error counters"};
    look_for(symptom, over_tcp_);
    symptom.severity = Severity::warning;
    symptom.is_bad = [=](auto& path) { return path.*percent >= least_percent / 3; };
    minor_.push_back(std::move(symptom));
  }

  // Virtual links often exceed their stated speed, but other paths are not expected to.
  static double within_link(double rate, double link_rate) {
    return link_rate > 0 ? std::min(rate, link_rate) : rate;
  }

  // A gap that is too small to be a fault on unsteady hosts is still a warning. Warnings are looked
  // for after this returns, so `expected` must capture by value.
  void look_for_slowness(const std::string& what, const Paths& paths, Protocol protocol,
                         const std::function<double(const PathFacts&)>& expected,
                         const char* comparison, const char* remedy) {
    Symptom symptom{Severity::fault, what,
                    [&](auto& path) { return protocol.rate(path) < slow_share_ * expected(path); },
                    [=](auto& path) {
                      return format_rate(protocol.rate(path)) + comparison +
                             format_rate(expected(path)) + protocol.origin(path);
                    },
                    remedy};
    look_for(symptom, paths);
    symptom.severity = Severity::warning;
    symptom.is_bad = [=](auto& path) {
      return protocol.rate(path) > 0 && protocol.rate(path) < kSlowShare * expected(path);
    };
    minor_.push_back(std::move(symptom));
  }

  void analyse_rate(const Paths& paths, Protocol protocol) {
    const auto capped = [&](const PathFacts& path) {
      return within_link(protocol.rate(path),
                         protocol.is_bound_by_link ? exam_.link_bits_per_second(path) : 0);
    };
    const double usual = typical(paths, capped, 1);
    const auto expected = [this, usual](const PathFacts& path) {
      return std::min(usual, exam_.fair_share_bits_per_second(path) * kUnfairShare);
    };
    look_for_slowness(
        fmt::format("slow {}", protocol.name), paths, protocol, expected, " where others reach ",
        "check the link's negotiated speed, its cable, and any shaping or other load");
  }

  void analyse_against_baseline() {
    const auto saved = [this](const PathFacts& path) {
      const auto found = baseline_->find({name(path.from), name(path.to)});
      return found == baseline_->end() ? BaselineRates{} : found->second;
    };
    const auto compare = [&](const Paths& paths, Protocol protocol,
                             const std::function<double(const PathFacts&)>& before) {
      look_for_slowness(fmt::format("{} below the baseline", protocol.name), paths, protocol,
                        before, " where it was ", "find what has changed, or save a new baseline");
    };
    compare(over_tcp_, kTcp, [saved](auto& path) {
      return within_link(saved(path).tcp_bits_per_second, saved(path).link_bits_per_second);
    });
    compare(over_rdma_, kRdma, [saved](auto& path) { return saved(path).rdma_bits_per_second; });
    look_for({Severity::warning, "RDMA is gone",
              [&](auto& path) {
                return saved(path).rdma_bits_per_second > 0 && path.rdma.bits_per_second == 0;
              },
              [](auto&) { return "the baseline has it"; }, "check the devices and their drivers"},
             over_tcp_);
    look_for({Severity::note, "no baseline",
              [&](auto& path) { return saved(path).tcp_bits_per_second == 0; },
              [](auto&) { return "the file has no such path"; }, "save a new one"},
             over_tcp_);
  }

  // Just one path of a faulty host may cross a threshold of loss or rate. That must not be reported
  // as a fault of that link, which would name the healthy peer.
  void drop_links_of_faulty_hosts(std::size_t first) {
    const auto is_explained = [this](const Finding& finding) {
      return !finding.peer.empty() && (faulty_hosts_.contains(finding.paths.front().from) ||
                                       faulty_hosts_.contains(finding.paths.front().to));
    };
    findings_.erase(std::remove_if(findings_.begin() + first, findings_.end(), is_explained),
                    findings_.end());
  }

  void analyse_minor_symptoms() {
    const auto best_rate = [](const PathFacts& path) {
      return std::max(path.bits_per_second, path.parallel_bits_per_second);
    };
    minor_.insert(
        minor_.end(),
        {{Severity::warning, "a dead address",
          [](auto& path) { return !path.silent_address.empty(); },
          [](auto& path) {
            return fmt::format("{} does not answer, so {} was measured", path.silent_address,
                               path.to_address);
          },
          "check the network that the host's name is on"},
         {Severity::warning, "below link speed",
          [&](auto& path) {
            return best_rate(path) < 0.8 * exam_.link_bits_per_second(path) && !shares_uplink(path);
          },
          [&](auto& path) {
            return fmt::format("{} on a link of {}", format_rate(best_rate(path)),
                               format_rate(exam_.link_bits_per_second(path)));
          },
          "look for shaping, a shared uplink or busy CPUs"},
         {Severity::warning, "an unsteady rate",
          [this](auto& path) { return path.variation_percent > 25 && !shares_uplink(path); },
          [](auto& path) { return fmt::format("it varies by {:.0f}%", path.variation_percent); },
          "look for other traffic or busy CPUs"},
         {Severity::note, "one stream is CPU-bound",
          [](auto& path) { return path.parallel_bits_per_second > 1.25 * path.bits_per_second; },
          [](auto& path) {
            return fmt::format("one reaches {} and several reach {}",
                               format_rate(path.bits_per_second),
                               format_rate(path.parallel_bits_per_second));
          },
          "run several ranks on each host to fill the link"},
         {Severity::note, "a smaller MTU on the way",
          [this](auto& path) { return path.route_mtu_bytes < sender_mtu(path); },
          [](auto& path) { return fmt::format("the route has {} bytes", path.route_mtu_bytes); },
          "TCP adapts to it"},
         {Severity::note, "no UDP", [](auto& path) { return path.largest_packet_bytes == 0; },
          [](auto&) { return "loss and the path's MTU are unchecked"; },
          "let UDP through on the same ports as TCP"}});
    for (const Symptom& symptom : minor_) look_for(symptom, over_tcp_);
  }

  const Examination& exam_;
  const Baseline* baseline_;
  Paths all_;
  Paths over_tcp_;
  Paths rdma_tried_;
  Paths over_rdma_;
  double slow_share_ = 0;
  std::set<const PathFacts*> faulty_paths_;
  std::set<int> faulty_hosts_;
  std::vector<Symptom> minor_;  // looked for after all faults
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> analyse_paths(const Examination& examination, const Baseline* baseline) {
  return PathAnalyser(examination, baseline).run();
}

}  // namespace ringrun::detail::doctor
