#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/net/interfaces.hpp"
#include "base/text.hpp"
#include "launcher/hosts/allocation.hpp"
#include "launcher/hosts/host_fields.hpp"
#include "launcher/hosts/hostfile.hpp"
#include "launcher/job/job.hpp"

namespace ringrun::detail {
namespace {

// With no hosts if none is named.
Hostfile job_hosts(const LaunchOptions& options) {
  if (!options.hostfile.empty() && !options.host_list.empty()) {
    throw Error(Fault::invalid_argument, "--hostfile and --hosts were both given", "keep one");
  }
  if (!options.hostfile.empty()) return read_hostfile(options.hostfile);
  return options.host_list.empty() ? hosts_from_environment() : parse_host_list(options.host_list);
}

Host this_host(const BindingPolicy& binding) {
  if (binding.cores_per_rank > 0) {
    const int cores = count_parts(binding.unit == Binding::hwthread ? binding.unit : Binding::core);
    return {.name = this_host_name(), .slots = std::max(1, cores / binding.cores_per_rank)};
  }
  cpu_set_t allowed;
  const bool known = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return {.name = this_host_name(), .slots = known ? CPU_COUNT(&allowed) : CPU_SETSIZE};
}

// Finds the job's entry for a host that a program or a rankfile names.
class KnownHosts {
 public:
  explicit KnownHosts(const Hostfile& list) {
    for (const auto* hosts : {&list.hosts, &list.spares}) {
      for (const Host& host : *hosts) by_name_.emplace(host.name, &host);
    }
  }

  // An entry that says only where and how many takes the rest from the job's entry.
  Host complete(const Host& entry) const {
    const auto found = by_name_.find(entry.name);
    const Host bare{.name = entry.name};
    if (found == by_name_.end() || entry.settings() != bare.settings()) return entry;
    Host host = *found->second;
    if (entry.slots_are_given || entry.slots > 1) {
      host.slots = std::min(entry.slots, host.max_slots);
      host.slots_are_given = entry.slots_are_given;
    }
    return host;
  }

 private:
  std::map<std::string_view, const Host*> by_name_;
};

void give_each_host_one_turn(Hostfile& list) {
  list.turns.clear();
  for (int index = 0; index < std::ssize(list.hosts); ++index) {
    list.turns.push_back({index, list.hosts[index].slots});
  }
}

Hostfile program_hosts(const ProgramRequest& request, const KnownHosts& known) {
  if (request.host_list.empty()) return read_hostfile(request.hostfile);
  Hostfile own_file;
  if (!request.hostfile.empty()) own_file = read_hostfile(request.hostfile);
  const KnownHosts in_own_file(own_file);
  Hostfile list = parse_host_list(request.host_list);
  for (Host& host : list.hosts) {
    host = (request.hostfile.empty() ? known : in_own_file).complete(host);
  }
  // A host that is named once has one turn, whose slots may now be those of the job's entry.
  std::vector<int> turns_of(list.hosts.size());
  for (const Turn& turn : list.turns) ++turns_of[turn.host];
  for (Turn& turn : list.turns) {
    if (turns_of[turn.host] == 1) turn.slots = list.hosts[turn.host].slots;
  }
  return list;
}

// Applies the options that change a list of hosts.
Hostfile adjusted(Hostfile list, const LaunchOptions& options) {
  for (const std::string& warning : list.warnings) log_warning(warning);
  if (list.hosts.empty()) list = merge_entries({this_host(options.binding)});
  if (options.skips_this_host) {
    std::erase_if(list.hosts, is_this_host);
    if (list.hosts.empty()) {
      throw Error(Fault::invalid_argument, "--nolocal leaves no host", "name other hosts");
    }
  }
  if (options.ranks_per_host) {
    for (Host& host : list.hosts) {
      host.slots = std::min(*options.ranks_per_host, host.max_slots);
      host.slots_are_given = true;
    }
  }
  if (options.ranks_per_host || options.skips_this_host || options.spread == Spread::by_host) {
    give_each_host_one_turn(list);
  }
  if (options.spread != Spread::by_slot) {
    for (Turn& turn : list.turns) turn.slots = 1;
  }
  if (options.spread == Spread::by_entry) {
    for (Host& host : list.hosts) host.slots = 0;
    for (const Turn& turn : list.turns) ++list.hosts[turn.host].slots;
  }
  return list;
}

std::int64_t sum_over(const std::vector<Host>& hosts, int Host::*field) {
  std::int64_t sum = 0;
  for (const Host& host : hosts) sum += host.*field;
  return sum;
}

void check_rank_limit(std::int64_t wanted, std::int64_t most) {
  if (wanted <= most) return;
  throw Error(Fault::invalid_argument,
              fmt::format("{} ranks are more than the limit of {}", wanted, most),
              most < kMostRanks ? "lower -np, or raise max_slots in the hostfile" : "lower -np");
}

void check_room(const Hostfile& list, std::int64_t wanted, const LaunchOptions& options) {
  check_rank_limit(wanted,
                   std::min<std::int64_t>(sum_over(list.hosts, &Host::max_slots), kMostRanks));
  const std::int64_t slots = sum_over(list.hosts, &Host::slots);
  if (wanted <= slots || options.oversubscription == Oversubscription::allowed) return;
  const std::string excess =
      fmt::format("{} ranks are more than the {} {}", wanted, slots, slots == 1 ? "slot" : "slots");
  if (options.oversubscription == Oversubscription::refused) {
    throw Error(Fault::invalid_argument, excess, "lower -np, or leave out --nooversubscribe");
  }
  if (std::ranges::any_of(list.hosts, &Host::slots_are_given)) {
    log_notice(excess + ", so placement wraps round");
  }
}

// Gives the hosts their turns until `size` ranks are placed: first up to their slots, and then up
// to their max_slots. Returns each rank's index in `list.hosts`.
std::vector<int> deal_ranks(const Hostfile& list, int size) {
  std::vector<int> dealt;
  std::vector<int> taken(list.hosts.size());
  for (int Host::*limit : {&Host::slots, &Host::max_slots}) {
    const auto room = [&](const Turn& turn) {
      return list.hosts[turn.host].*limit - taken[turn.host];
    };
    for (std::vector<Turn> open = list.turns; std::ssize(dealt) < size && !open.empty();) {
      for (const Turn& turn : open) {
        const int count = std::min({turn.slots, room(turn), size - static_cast<int>(dealt.size())});
        dealt.insert(dealt.end(), count, turn.host);
        taken[turn.host] += count;
      }
      std::erase_if(open, [&](const Turn& turn) { return room(turn) == 0; });
    }
  }
  return dealt;
}

// Each host keeps its count of ranks, and only their numbers change.
void renumber(std::vector<int>& hosts, Spread order) {
  std::map<int, int> seen;
  std::vector<std::pair<int, int>> keys;
  keys.reserve(hosts.size());
  for (const int host : hosts) keys.emplace_back(order == Spread::by_host ? seen[host]++ : 0, host);
  std::sort(keys.begin(), keys.end());
  std::ranges::transform(keys, hosts.begin(), &std::pair<int, int>::second);
}

// Programs that name the same hosts share their slots.
struct HostGroup {
  Hostfile list;
  std::vector<std::size_t> programs;
};

// A program with no count takes the slots that the others leave, or one rank if several have none.
std::vector<int> count_ranks(const HostGroup& group, const std::vector<ProgramRequest>& requests) {
  std::int64_t left = sum_over(group.list.hosts, &Host::slots);
  int uncounted = 0;
  for (const std::size_t number : group.programs) {
    left -= requests[number].ranks.value_or(0);
    if (!requests[number].ranks) ++uncounted;
  }
  if (uncounted == 1) check_rank_limit(left, kMostRanks);
  const int rest = uncounted == 1 ? static_cast<int>(std::max<std::int64_t>(left, 1)) : 1;
  std::vector<int> counts;
  counts.reserve(group.programs.size());
  for (const std::size_t number : group.programs) {
    counts.push_back(requests[number].ranks.value_or(rest));
  }
  return counts;
}

// Collects hosts from several lists, so that each is started once.
class HostSet {
 public:
  explicit HostSet(std::vector<Host>& hosts) : hosts_(hosts) {}

  int index_of(const Host& host) {
    const auto [found, is_new] = indices_.emplace(host.settings(), hosts_.size());
    if (is_new) hosts_.push_back(host);
    return found->second;
  }

 private:
  std::vector<Host>& hosts_;
  std::map<Host::Settings, int> indices_;
};

// Each list was checked alone, but a host may be in several.
void check_max_slots(const Placement& placement) {
  std::vector<int> taken(placement.hosts.size());
  for (const int index : placement.host_of_rank) {
    const Host& host = placement.hosts[index];
    if (++taken[index] <= host.max_slots) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("host {} is given more ranks than its max_slots of {}", host.name,
                            host.max_slots),
                "move some ranks, or raise max_slots in the hostfile");
  }
}

Placement place_by_slots(const LaunchOptions& options, const Hostfile& named,
                         const std::vector<ProgramRequest>& requests) {
  const KnownHosts known(named);
  std::map<std::pair<std::string, std::string>, HostGroup> groups;
  for (std::size_t number = 0; number < requests.size(); ++number) {
    const ProgramRequest& request = requests[number];
    HostGroup& group = groups[{request.hostfile, request.host_list}];
    if (group.programs.empty()) {
      group.list = adjusted(request.names_hosts() ? program_hosts(request, known) : named, options);
    }
    group.programs.push_back(number);
  }
  Placement placement;
  HostSet hosts(placement.hosts);
  HostSet spares(placement.spares);
  std::vector<std::vector<int>> hosts_of_program(requests.size());
  std::int64_t size = 0;
  for (const auto& [names, group] : groups) {
    const std::vector<int> counts = count_ranks(group, requests);
    const auto wanted = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
    check_room(group.list, wanted, options);
    check_rank_limit(size += wanted, kMostRanks);
    std::vector<int> dealt = deal_ranks(group.list, static_cast<int>(wanted));
    if (options.rank_order) renumber(dealt, *options.rank_order);
    std::vector<int> indices;
    indices.reserve(group.list.hosts.size());
    for (const Host& host : group.list.hosts) indices.push_back(hosts.index_of(host));
    for (const Host& spare : group.list.spares) spares.index_of(spare);
    for (int& index : dealt) index = indices[index];
    auto next = dealt.begin();
    for (std::size_t at = 0; at < counts.size(); next += counts[at++]) {
      hosts_of_program[group.programs[at]].assign(next, next + counts[at]);
    }
  }
  for (const std::vector<int>& part : hosts_of_program) {
    placement.first_ranks.push_back(placement.size());
    placement.host_of_rank.insert(placement.host_of_rank.end(), part.begin(), part.end());
  }
  return placement;
}

Placement place_by_rankfile(const LaunchOptions& options, Hostfile named,
                            const std::vector<ProgramRequest>& requests) {
  const std::string& path = options.rankfile;
  std::vector<RankfileEntry> entries = parse_rankfile(read_file(path, kMostHostfileBytes), path);
  // As in Open MPI, -host says what "+n0" means.
  if (requests[0].names_hosts()) named = program_hosts(requests[0], KnownHosts(named));
  if (named.hosts.empty()) named.hosts = {this_host(options.binding)};
  const KnownHosts known(named);

  HostGroup all{{.hosts = {{.slots = static_cast<int>(entries.size())}}}, {}};
  all.programs.resize(requests.size());
  std::iota(all.programs.begin(), all.programs.end(), 0);
  Placement placement;
  std::size_t size = 0;
  for (const int count : count_ranks(all, requests)) {
    placement.first_ranks.push_back(static_cast<int>(size));
    size += count;
    if (size <= entries.size()) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("{}: rank {} has no line", path, entries.size()),
                "add its line, or lower -np");
  }
  entries.resize(size);
  HostSet hosts(placement.hosts);
  for (RankfileEntry& entry : entries) {
    if (entry.host_number >= std::ssize(named.hosts)) {
      throw Error(Fault::invalid_argument,
                  fmt::format("{}: +n{} is past the job's last host, +n{}", path, entry.host_number,
                              named.hosts.size() - 1),
                  "give more hosts");
    }
    Host host;
    if (!entry.host.empty()) set_host_field(host, "host", entry.host);
    placement.host_of_rank.push_back(
        hosts.index_of(entry.host.empty() ? named.hosts[entry.host_number] : known.complete(host)));
    placement.cores_of_rank.push_back(std::move(entry.cores));
  }
  return placement;
}

// Adds the job's spares to those that programs have named. A host that was given ranks by its name
// is no spare.
void settle_spares(Placement& placement, const Hostfile& named, const LaunchOptions& options) {
  std::set<Host::Settings> taken;
  for (const Host& host : placement.hosts) taken.insert(host.settings());
  std::vector<Host> spares = std::exchange(placement.spares, {});
  spares.insert(spares.end(), named.spares.begin(), named.spares.end());
  for (Host& spare : spares) {
    if (options.skips_this_host && is_this_host(spare)) continue;
    if (options.ranks_per_host) spare.slots = std::min(*options.ranks_per_host, spare.max_slots);
    if (taken.insert(spare.settings()).second) placement.spares.push_back(std::move(spare));
  }
}

}  // namespace

std::vector<Host> find_hosts(const LaunchOptions& options) {
  return adjusted(job_hosts(options), options).hosts;
}

Placement place_programs(const LaunchOptions& options,
                         const std::vector<ProgramRequest>& requests) {
  const Hostfile named = job_hosts(options);
  Placement placement = options.rankfile.empty() ? place_by_slots(options, named, requests)
                                                 : place_by_rankfile(options, named, requests);
  check_max_slots(placement);
  settle_spares(placement, named, options);
  return placement;
}

Placement place_ranks(const LaunchOptions& options) {
  return place_programs(options, {{.ranks = options.ranks}});
}

Placement one_rank_per_host(std::vector<Host> hosts) {
  std::vector<int> host_of_rank(hosts.size());
  std::iota(host_of_rank.begin(), host_of_rank.end(), 0);
  return {std::move(hosts), std::move(host_of_rank)};
}

}  // namespace ringrun::detail
