#include "launcher/modes/doctor/blame.hpp"

#include <algorithm>
#include <array>

namespace ringrun::detail::doctor {
namespace {

struct HostRecord {
  std::array<int, 2> measured{};  // as sender, as receiver
  std::array<int, 2> bad{};

  int all_bad() const { return bad[0] + bad[1]; }
  // A single bad path does not count, since either end could be its cause.
  double bad_share(int side) const { return bad[side] < 2 ? 0 : 1.0 * bad[side] / measured[side]; }
  std::pair<double, int> score() const { return {std::max(bad_share(0), bad_share(1)), all_bad()}; }
};

// Returns -1 if no host stands out.
int worst_host(int hosts, const Paths& measured, const Paths& bad) {
  constexpr double kMostlyBad = 0.66;
  std::vector<HostRecord> records(hosts);
  for (const PathFacts* path : measured) {
    ++records[path->from].measured[0];
    ++records[path->to].measured[1];
  }
  for (const PathFacts* path : bad) {
    ++records[path->from].bad[0];
    ++records[path->to].bad[1];
  }
  int worst = -1;
  int least_bad = 2 * hosts;
  for (int host = 0; host < hosts; ++host) {
    const HostRecord& record = records[host];
    if (record.measured[0] + record.measured[1] != 0) {
      least_bad = std::min(least_bad, record.all_bad());
    }
    if (record.score().first < kMostlyBad) continue;
    if (worst < 0 || record.score() > records[worst].score()) worst = host;
  }
  // If all hosts are affected alike, as behind a narrow uplink, none of them is the cause.
  return worst >= 0 && 2 * records[worst].all_bad() >= 3 * least_bad ? worst : -1;
}

template <typename Belongs>
Paths take_paths(Paths& paths, Belongs belongs) {
  const auto rest = std::stable_partition(paths.begin(), paths.end(), belongs);
  Paths taken(paths.begin(), rest);
  paths.erase(paths.begin(), rest);
  return taken;
}

}  // namespace

std::vector<Culprit> assign_blame(int hosts, const Paths& measured, const Paths& bad) {
  std::vector<Culprit> culprits;
  Paths unblamed = measured;
  Paths unexplained = bad;
  for (int host = 0; (host = worst_host(hosts, unblamed, unexplained)) >= 0;) {
    const auto touches = [host](auto* path) { return path->from == host || path->to == host; };
    take_paths(unblamed, touches);
    culprits.push_back({Culprit::Kind::host, host, take_paths(unexplained, touches)});
  }
  if (static_cast<int>(unexplained.size()) > std::max(2, hosts)) {
    culprits.push_back({Culprit::Kind::network, -1, unexplained});
    return culprits;
  }
  while (!unexplained.empty()) {
    const PathFacts* first = unexplained.front();
    const auto same_link = [first](auto* path) {
      return path == first || (path->from == first->to && path->to == first->from);
    };
    culprits.push_back({Culprit::Kind::link, first->from, take_paths(unexplained, same_link)});
  }
  return culprits;
}

}  // namespace ringrun::detail::doctor
