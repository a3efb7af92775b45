#include "runtime/control/diagnosis/silent_hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

using HostNames = std::set<std::string>;

// Hosts that fall silent at one moment are found out within this time of each other.
constexpr int kTogetherSeconds = 2;

template <typename Test>
HostNames select_hosts(const Silence& silence, Test wanted) {
  HostNames names;
  for (const Silence::Host& host : silence.hosts) {
    if (wanted(host)) names.insert(host.name);
  }
  return names;
}

std::vector<int> ranks_on_hosts(const HostNames& names, const JobView& job) {
  return job.select([&](const RankView& view) { return names.contains(view.host); });
}

// "host h2 (ranks 2-3) has", "hosts h2, h3 (ranks 2-5) have"
std::string hosts_and_verb(HostNames names, const JobView& job, const char* one, const char* many) {
  constexpr std::size_t kMostNames = 64;
  const std::size_t count = names.size();
  const std::vector<int> ranks = ranks_on_hosts(names, job);
  std::string text = count == 1 ? "host" : "hosts";
  for (const int rank : ranks) {
    if (count - names.size() < kMostNames && names.erase(job.ranks[rank].host) > 0)
      text += (names.size() + 1 == count ? " " : ", ") + job.ranks[rank].host;
  }
  if (!names.empty()) text += fmt::format(" and {} more", names.size());
  return fmt::format("{} ({}) {}", text, format_ranks(ranks), count == 1 ? one : many);
}

struct SilenceFinding {
  std::string first_line;
  std::vector<std::string> further_lines;
  bool blames_listener = false;
};

// `group` fell silent together, `seconds` ago.
SilenceFinding explain_silence(const Silence& silence, const HostNames& group, int seconds,
                               const JobView& job) {
  const auto select = [&](auto wanted) { return select_hosts(silence, wanted); };
  const HostNames unreachable =
      select([](const auto& host) { return !host.is_behind_another && !host.kernel_answers; });
  const HostNames behind = select([](const auto& host) { return host.is_behind_another; });
  const HostNames others = select(
      [&](const auto& host) { return !host.is_behind_another && !group.contains(host.name); });
  const bool is_reachable =
      std::ranges::none_of(group, [&](const auto& name) { return unreachable.contains(name); });
  const bool is_everyone = !silence.hears_others && unreachable == group;

  SilenceFinding found;
  found.first_line =
      fmt::format("{} not answered for {} s", hosts_and_verb(group, job, "has", "have"), seconds);
  const auto blame_listener = [&found](std::string text) {
    found.further_lines.push_back(std::exchange(found.first_line, std::move(text)));
    found.blames_listener = true;
  };
  if (is_reachable) {
    found.further_lines.emplace_back(
        group.size() == 1 ? "it can be reached, so its daemon is stopped or stuck"
                          : "they can be reached, so their daemons are stopped or stuck");
  } else if (!silence.dead_interface.empty()) {
    blame_listener(describe_lost_link(silence.listener, silence.dead_interface));
  } else if (is_everyone && group.size() > 1) {
    blame_listener(
        fmt::format("{} has lost touch with all other hosts at once; check its own link first",
                    silence.listener));
  } else if (is_everyone) {
    found.further_lines.push_back(
        fmt::format("{} has no other host to compare it with, so the fault may lie at either end",
                    silence.listener));
  }
  if (!others.empty())
    found.further_lines.push_back(hosts_and_verb(others, job, "is", "are") + " silent too");
  if (!behind.empty()) {
    found.further_lines.push_back(hosts_and_verb(behind, job, "is", "are") +
                                  " heard only through a silent host, and may be well");
  }
  return found;
}

}  // namespace

std::string describe_lost_link(const std::string& host, const std::string& interface) {
  return fmt::format("{} has lost its link: {} has no carrier", host, interface);
}

SilentHosts::News SilentHosts::update(Silence silence, const JobView& job) {
  silence_ = std::move(silence);
  return {warn(job), note_returns(job)};
}

std::string SilentHosts::warn(const JobView& job) {
  constexpr int kYearSeconds = 365 * 86400;
  const auto unwarned_after = [this](int seconds) {
    return select_hosts(silence_, [&](const Silence::Host& host) {
      return host.seconds >= seconds && !host.is_behind_another && !warned_.contains(host.name);
    });
  };
  if (silence_.timeout_seconds <= kSilentHostWarningSeconds ||
      unwarned_after(kSilentHostWarningSeconds).empty())
    return "";
  const HostNames group = unwarned_after(kSilentHostWarningSeconds - kTogetherSeconds);
  warned_.insert(group.begin(), group.end());
  SilenceFinding found = explain_silence(silence_, group, kSilentHostWarningSeconds, job);
  if (silence_.timeout_seconds < kYearSeconds)
    found.first_line += fmt::format("; --host-timeout allows {} s", silence_.timeout_seconds);
  return found.first_line + indent_lines(found.further_lines);
}

// Hosts come back one by one, so the notice waits a little for the rest.
std::string SilentHosts::note_returns(const JobView& job) {
  for (const std::string& name : silence_.given_up) warned_.erase(name);
  HostNames still_silent;
  for (const Silence::Host& host : silence_.hosts) {
    if (warned_.erase(host.name) > 0 && !host.is_lost) still_silent.insert(host.name);
  }
  returned_.merge(warned_);
  warned_ = std::move(still_silent);
  if (returned_.empty() || (!warned_.empty() && ++updates_since_return_ <= kTogetherSeconds))
    return "";
  updates_since_return_ = 0;
  return hosts_and_verb(std::exchange(returned_, {}), job, "answers", "answer") + " again";
}

std::vector<int> SilentHosts::ranks(const JobView& job) const {
  return ranks_on_hosts(select_hosts(silence_, [](const auto&) { return true; }), job);
}

std::optional<Verdict> SilentHosts::verdict_on(const std::string& host, const JobView& job) const {
  const auto lost = std::ranges::find(silence_.hosts, host, &Silence::Host::name);
  if (lost == silence_.hosts.end() || !lost->is_lost) return std::nullopt;
  const HostNames group = select_hosts(silence_, [&](const Silence::Host& other) {
    return !other.is_behind_another && other.seconds >= lost->seconds - kTogetherSeconds;
  });
  const SilenceFinding found = explain_silence(silence_, group, lost->seconds, job);
  Verdict verdict{.text = found.first_line + indent_lines(found.further_lines),
                  .blames_listener = found.blames_listener};
  if (verdict.blames_listener) return verdict;
  verdict.culprit = ranks_on_hosts(group, job).at(0);
  verdict.blamed_hosts.assign(group.begin(), group.end());
  return verdict;
}

}  // namespace ringrun::detail::control
