#pragma once

#include <numeric>
#include <string>

#include "base/text.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/synthesis/network.hpp"

namespace ringrun::detail::samples {

inline Schedule built_in(const Algorithm& algorithm, int ranks, int root = 0) {
  std::vector<int> hosts(ranks);
  if (algorithm.data_path == DataPath::links) std::iota(hosts.begin(), hosts.end(), 0);
  return whole_schedule(algorithm, hosts, root);
}

inline Schedule built_in(std::string_view name, Collective collective, int ranks) {
  return built_in(*find_algorithm(name, collective), ranks);
}

inline std::string xml_of(const Schedule& schedule) {
  std::string text;
  write_msccl(schedule, [&text](std::string_view piece) { text += piece; });
  return text;
}

inline std::string source_file(const std::string& path) {
  return read_file(RINGRUN_SOURCE_DIR "/" + path, kMiB);
}

// Uses all nine types of step.
inline std::string sample_xml() { return source_file("configs/schedules/allreduce-3.xml"); }

inline synthesis::Topology example(const std::string& name) {
  return synthesis::parse_topology(source_file("configs/topologies/" + name + ".json"), name);
}

// `text` with the first `old` replaced.
inline std::string with(std::string text, std::string_view old, std::string_view fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

}  // namespace ringrun::detail::samples
