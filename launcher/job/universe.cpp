#include "launcher/job/universe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// MPI_Get_processor_name may give "h2" for the hostfile's "h2.example.org", or the reverse.
bool is_short_for(std::string_view name, std::string_view full_name) {
  return full_name.starts_with(name) && full_name.substr(name.size()).starts_with('.') &&
         name.find('.') == std::string_view::npos;
}

}  // namespace

Universe::Universe(std::vector<Host> hosts, Oversubscription oversubscription)
    : hosts_(std::move(hosts)),
      ranks_on_(hosts_.size()),
      may_oversubscribe_(oversubscription != Oversubscription::refused) {
  for (const Host& host : hosts_) slots_ += host.slots;
}

int Universe::size(int starting_ranks) const noexcept {
  return static_cast<int>(
      std::min<std::int64_t>(std::max(slots_, ranks_ + starting_ranks), kMostRanks));
}

int Universe::number_of_this_host() const {
  const auto found = std::ranges::find_if(hosts_, is_this_host);
  return found == hosts_.end() ? 0 : static_cast<int>(found - hosts_.begin());
}

std::vector<int> Universe::hosts_named(std::string_view names, int askers_host) const {
  std::vector<int> found;
  if (names.empty()) {
    found.resize(hosts_.size());
    std::iota(found.begin(), found.end(), 0);
    return found;
  }
  for (const std::string_view item : split(names, ',')) {
    const std::string_view name = trim(item);
    auto host = name == "localhost" ? hosts_.begin() + askers_host
                                    : std::ranges::find(hosts_, name, &Host::name);
    if (host == hosts_.end()) {
      const bool is_here = is_this_host({.name = std::string(name)});
      host = std::ranges::find_if(hosts_, [&](const Host& known) {
        return is_short_for(name, known.name) || is_short_for(known.name, name) ||
               (is_here && is_this_host(known));
      });
    }
    if (host == hosts_.end()) {
      throw Error(Fault::invalid_argument, fmt::format("{} is no host of the job", quote(name)),
                  "list it in the hostfile or in --hosts, where it needs no rank at the start");
    }
    const auto number = static_cast<int>(host - hosts_.begin());
    if (std::ranges::count(found, number) == 0) found.push_back(number);
  }
  return found;
}

Placement Universe::place(const control::SpawnOrder& order, int askers_host) const {
  Placement placement{.hosts = hosts_};
  std::vector<int> ranks_on = ranks_on_;
  for (const control::SpawnedProgram& program : order.programs) {
    if (ranks_ + placement.size() + program.ranks > kMostRanks) {
      throw Error(Fault::invalid_argument, fmt::format("a job has at most {} ranks", kMostRanks));
    }
    const std::vector<int> candidates = hosts_named(program.hosts, askers_host);
    std::set<std::pair<double, std::size_t>> by_load;  // of the candidates that have room
    const auto offer = [&](std::size_t candidate) {
      const Host& host = hosts_[candidates[candidate]];
      const int ranks = ranks_on[candidates[candidate]];
      if (ranks >= (may_oversubscribe_ ? host.max_slots : host.slots)) return;
      by_load.emplace(ranks < host.slots ? 0 : double(ranks) / std::max(host.slots, 1), candidate);
    };
    for (std::size_t candidate = 0; candidate < candidates.size(); ++candidate) offer(candidate);
    placement.first_ranks.push_back(placement.size());
    for (int placed = 0; placed < program.ranks; ++placed) {
      if (by_load.empty()) {
        throw Error(Fault::invalid_argument,
                    fmt::format("the hosts have room for {} of the {} ranks of {}", placed,
                                program.ranks, quote(program.command[0])),
                    may_oversubscribe_ ? "raise their max_slots"
                                       : "give them more slots, or leave out --nooversubscribe");
      }
      const std::size_t candidate = by_load.extract(by_load.begin()).value().second;
      placement.host_of_rank.push_back(candidates[candidate]);
      ++ranks_on[candidates[candidate]];
      offer(candidate);
    }
  }
  return placement;
}

void Universe::occupy(const Placement& placement) {
  for (const int host : placement.host_of_rank) ++ranks_on_[host];
  ranks_ += placement.size();
}

void Universe::vacate(const Placement& placement) {
  for (const int host : placement.host_of_rank) --ranks_on_[host];
  ranks_ -= placement.size();
}

}  // namespace ringrun::detail
