// What the kernel says of RDMA devices in /sys, and rdma-core has no call for.
#pragma once

#include <sched.h>

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

// Why each of the host's devices is missing from a survey that found none. Empty if it has none.
std::string explain_unsupported_devices(VerbsApi& api = system_verbs());

// How often the port has sent packets again because they were lost, for all its users, since its
// driver was loaded. Nothing if the driver has no such counter.
std::optional<std::int64_t> count_retransmissions(const RdmaPort& port,
                                                  VerbsApi& api = system_verbs());

using CpuMask = std::bitset<CPU_SETSIZE>;

// Where a rank runs on its host.
struct Whereabouts {
  CpuMask cpus;
  std::string gpu_bus_id;  // such as "0000:3b:00.0"; empty if it has chosen no GPU
  std::vector<CpuMask> cpus_of_lower_ranks;
};

// How far each of some ports is from a CPU or a GPU. Where the kernel does not say, it is near.
class PortDistances {
 public:
  PortDistances(std::span<const RdmaPort> ports, VerbsApi& api);

  // From the nearest NUMA node that has one of these CPUs.
  std::vector<int> from_cpus(const CpuMask& cpus) const;
  // By the bridges between the two, and beyond a root complex by NUMA node.
  std::vector<int> from_gpu(const std::string& bus_id) const;

 private:
  struct Node {
    int number;
    CpuMask cpus;
    std::vector<int> distances;  // in the order of the nodes
  };
  struct Function {                  // of a PCI device
    std::vector<std::string> route;  // from its root complex down
    int node;
  };

  static Function function_at(const std::string& path);
  int node_distance(int from, int to) const;

  std::string root_;
  std::vector<Node> nodes_;
  std::vector<Function> ports_;
};

}  // namespace ringrun::detail
