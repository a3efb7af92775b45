// `store bench`, in this process or as a job of two ranks.
#pragma once

#include <functional>

#include "launcher/job/job.hpp"
#include "launcher/modes/store/measure.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {

struct BenchOptions {
  StoreClientOptions client;
  std::string url;
  std::string folder;
  std::vector<std::uint64_t> sizes{64 * kKiB, 4 * kMiB, 64 * kMiB};
  std::string plot_file;
  bool get_only = false;
  bool checksums = false;
  int repeats = 5;
};

// Returns what CommandLine::parse() does.
bool parse_bench(CommandLine& command, BenchOptions& options);

// Called with the results of one size at a time.
using TakeResults = std::function<void(const std::vector<BenchResult>&)>;

// Measures the server at the options' endpoint, with the POSIX file in `folder`. `own_keys` are
// those of a server that was started for this. Returns why RDMA was left out, if it was.
std::string measure_server(const BenchOptions& options, const std::string& folder,
                           const std::optional<Credentials>& own_keys, const TakeResults& take);

// The same as a job, with a new server as rank 0 and the client as rank 1.
Job make_store_bench_job(const BenchOptions& options, Placement ends);
std::string measure_as_job(const BenchOptions& options, const Job& job, const TakeResults& take);

}  // namespace ringrun::detail::store
