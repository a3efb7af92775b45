// The measurements of `store bench`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/modes/common/report/progress.hpp"
#include "objectstore/client/client.hpp"

namespace ringrun::detail::store {

struct BenchPlan {
  ObjectName object;       // is created, and deleted again
  std::string posix_file;  // likewise
  int repeats = 5;
  bool with_puts = true;
};

struct BenchPath {
  std::string name;  // "http", "rdma"
  Client* client;
};

struct BenchResult {
  std::uint64_t bytes = 0;
  std::string operation;  // "read", "get", "put"
  std::string path;
  double bytes_per_second = 0;  // the median
  double client_cpu_seconds_per_gib = 0;
  std::optional<double> server_cpu_seconds_per_gib;
};

// The POSIX read comes first. Paths take turns, so that noise affects them alike. Throws if
// any path returns wrong data.
std::vector<BenchResult> measure_size(const BenchPlan& plan, const std::vector<BenchPath>& paths,
                                      std::uint64_t bytes, Progress& progress);

}  // namespace ringrun::detail::store
