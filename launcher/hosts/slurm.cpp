#include "launcher/hosts/slurm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/hosts/host_fields.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostNodeNameBytes = 255;

[[noreturn]] void refuse_slurm(std::string_view text, const std::string& problem) {
  throw Error(Fault::invalid_argument,
              fmt::format("the Slurm allocation's {} {}", quote(text), problem), "give --hostfile");
}

void check_node_count(std::size_t count, std::string_view text) {
  if (count > kMostHosts) refuse_slurm(text, fmt::format("has over {} nodes", kMostHosts));
}

// "08-10,15" gives 08, 09, 10 and 15.
std::vector<std::string> expand_numbers(std::string_view list) {
  constexpr std::int64_t kLargest = 999'999'999'999;
  std::vector<std::string> numbers;
  for (const std::string_view range : split(list, ',')) {
    const std::size_t dash = range.find('-');
    const std::string_view low = range.substr(0, dash);
    const std::int64_t first = parse_integer(low, "a Slurm node's number", 0, kLargest);
    const std::int64_t last =
        parse_integer(range.substr(dash + 1), "a Slurm node's number", first, kLargest);
    check_node_count(numbers.size() + (last - first + 1), list);
    if (low.size() > kMostNodeNameBytes) refuse_slurm(list, "has too long a name");
    for (std::int64_t number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
    }
  }
  return numbers;
}

// Takes one name, with any number of brackets, from the front of `rest`.
std::vector<std::string> take_node_names(std::string_view& rest) {
  const std::string_view whole = rest;
  std::vector<std::string> names{""};
  while (!rest.empty() && rest.front() != ',') {
    std::vector<std::string> endings;
    if (rest.front() == '[') {
      const std::size_t close = rest.find(']');
      if (close == std::string_view::npos) refuse_slurm(whole, "has an open bracket");
      endings = expand_numbers(rest.substr(1, close - 1));
      rest.remove_prefix(close + 1);
    } else {
      endings.emplace_back(rest.substr(0, rest.find_first_of("[,")));
      rest.remove_prefix(endings[0].size());
    }
    check_node_count(names.size() * endings.size(), whole);
    if (names[0].size() + endings[0].size() > kMostNodeNameBytes) {
      refuse_slurm(whole, "has too long a name");
    }
    std::vector<std::string> longer;
    longer.reserve(names.size() * endings.size());
    for (const std::string& start : names) {
      for (const std::string& ending : endings) longer.push_back(start + ending);
    }
    names = std::move(longer);
  }
  if (!rest.empty()) rest.remove_prefix(1);
  return names;
}

void assign_slurm_slots(std::vector<Host>& hosts, std::string_view counts) {
  std::size_t next = 0;
  for (const std::string_view item : split(counts, ',')) {
    const std::size_t open = item.ends_with(')') ? item.find("(x") : std::string_view::npos;
    const auto slots = parse_integer(item.substr(0, open), "a Slurm task count", 1, kMostRanks);
    std::int64_t repeats = 1;
    if (open != std::string_view::npos) {
      repeats = parse_integer(item.substr(open + 2, item.size() - open - 3), "a Slurm repeat count",
                              1, kMostHosts);
    }
    for (; repeats > 0; --repeats) {
      if (next == hosts.size()) refuse_slurm(counts, "has more counts than there are nodes");
      hosts[next++].slots = static_cast<int>(slots);
    }
  }
  if (next < hosts.size()) refuse_slurm(counts, "has fewer counts than there are nodes");
}

std::string_view first_set_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

}  // namespace

std::vector<Host> parse_slurm_hosts(std::string_view nodes, std::string_view counts) {
  std::vector<Host> hosts;
  while (!nodes.empty()) {
    for (const std::string& name : take_node_names(nodes)) {
      Host host{.in_slurm_allocation = true};
      set_host_field(host, "host", name);
      append_host(hosts, std::move(host));
    }
  }
  if (!counts.empty()) assign_slurm_slots(hosts, counts);
  return hosts;
}

std::vector<Host> slurm_allocation() {
  const std::string_view nodes = first_set_variable({"SLURM_JOB_NODELIST", "SLURM_NODELIST"});
  if (nodes.empty() || first_set_variable({"SLURM_JOB_ID", "SLURM_JOBID"}).empty()) return {};
  // Task 0 is allowed, since the shell of `srun --pty bash` is task 0 too.
  if (const std::string_view task = first_set_variable({"SLURM_PROCID"});
      !task.empty() && task != "0") {
    throw Error(Fault::invalid_argument,
                "srun started several copies of ringrun, and each would fill the allocation",
                "run ringrun once, without srun, or use `srun --mpi=pmi2 PROGRAM`");
  }
  // Inside a step, such as `srun --pty bash`, the task counts are the step's, not the job's.
  const std::string_view step_nodes = first_set_variable({"SLURM_STEP_NODELIST"});
  const bool tasks_are_the_jobs = step_nodes.empty() || step_nodes == nodes;
  return parse_slurm_hosts(
      nodes, tasks_are_the_jobs
                 ? first_set_variable({"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"})
                 : first_set_variable({"SLURM_JOB_CPUS_PER_NODE"}));
}

}  // namespace ringrun::detail
