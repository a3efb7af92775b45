#include "runtime/wiring/locality.hpp"

#include <dirent.h>
#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

std::string folder_of_lowest(const CpuSet& cpus, const std::string& root) {
  return fmt::format("{}/sys/devices/system/cpu/cpu{}/", root, lowest_cpu(cpus));
}

// The file holds ranges, such as "0-7,64-71". One that is missing holds none.
CpuSet read_cpu_list(const std::string& path) {
  CpuSet cpus;
  std::ifstream file(path);
  for (unsigned first = 0; file >> first; file.ignore()) {
    unsigned last = first;
    if (file.peek() == '-') file.ignore() >> last;
    for (unsigned cpu = first; cpu <= last && cpu < cpus.size(); ++cpu) cpus.set(cpu);
  }
  return cpus;
}

Locality parse_locality(std::string_view text) {
  const std::vector<std::string_view> fields = split(text, ',');
  if (fields.size() != 2) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} cannot be {}", Locality::kVariable, quote(text)),
                "give a NUMA node and an L3 cache, such as 0,3");
  }
  const auto number = [](std::string_view field) {
    return std::int16_t(parse_integer(field, Locality::kVariable, Locality::kUnbound, INT16_MAX));
  };
  return {number(fields[0]), number(fields[1])};
}

}  // namespace

int lowest_cpu(const CpuSet& cpus) {
  int cpu = 0;
  while (cpu < CPU_SETSIZE && !cpus[cpu]) ++cpu;
  return cpu;
}

std::optional<int> enclosing_part(const CpuSet& cpus, std::string_view cpu_list,
                                  const std::string& root) {
  const CpuSet part = read_cpu_list(folder_of_lowest(cpus, root).append(cpu_list));
  if (part.none() || (cpus & ~part).any()) return std::nullopt;
  return lowest_cpu(part);
}

std::optional<int> enclosing_numa_node(const CpuSet& cpus, const std::string& root) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> folder(
      ::opendir(folder_of_lowest(cpus, root).c_str()), close);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const std::string name = entry->d_name;
    if (name.starts_with("node")) return enclosing_part(cpus, name + "/cpulist", root);
  }
  return std::nullopt;
}

Locality find_locality(const CpuSet& cpus, const std::string& root) {
  const char* given = std::getenv(Locality::kVariable);
  if (given != nullptr && *given != '\0') return parse_locality(given);
  const auto number = [](std::optional<int> part) {
    return std::int16_t(part.value_or(Locality::kUnbound));
  };
  return {number(enclosing_numa_node(cpus, root)),
          number(enclosing_part(cpus, "cache/index3/shared_cpu_list", root))};
}

}  // namespace ringrun::detail
