#include "launcher/modes/bench/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "collectives/algorithms/tuning.hpp"
#include "launcher/modes/common/command_line.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/start/launch_options.hpp"

namespace ringrun::detail {
namespace {

std::vector<Collective> parse_collectives(std::string_view list, std::string_view what) {
  std::vector<Collective> all;
  while (all.size() < kCollectiveKeys.size()) all.push_back(Collective(all.size()));
  if (lower_case(list) == "all") return all;

  std::vector<Collective> chosen;
  for (const std::string_view name : split(list, ',')) {
    const auto collective = find_collective(name);
    if (!collective) {
      throw Error(
          Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(name)),
          fmt::format("give {}, several of them, or all", fmt::join(kCollectiveKeys, ", ")));
    }
    if (std::count(chosen.begin(), chosen.end(), *collective) == 0) chosen.push_back(*collective);
  }
  return chosen;
}

}  // namespace

std::size_t BenchSettings::count_points() const {
  std::size_t points = 0;
  for (const Collective collective : collectives) points += sizes_of(collective).size();
  return points;
}

void declare_what_to_measure(CommandLine& command, BenchSettings& settings) {
  command.list("--collective", "LIST",
               "allreduce, reduce_scatter, allgather, bcast, reduce, gather, scatter, alltoall, "
               "barrier, scan, exscan, or all",
               [&settings](auto value, auto what) {
                 settings.collectives = parse_collectives(value, what);
               });
  command.byte_list("--sizes", "Of the larger of a rank's two buffers: 8,512K, or doublings: 1K:1M",
                    settings.sizes);
  command.choice("--type", {kDataTypeNames.begin(), kDataTypeNames.end() - 1},
                 "The elements; default f64", settings.type);
  command.seconds("--time", "For each measurement; default " + format_fixed(settings.seconds, 2),
                  settings.seconds);
}

void declare_how_to_call(CommandLine& command, BenchSettings& settings) {
  constexpr int kMostCalls = 10'000'000;
  command.integer("--iterations", "Time this many calls, whatever --time says", settings.iterations,
                  0, kMostCalls);
  command.integer("--warmup", "Untimed calls before each measurement; by default at least 3",
                  settings.warm_up_calls, 0, kMostCalls);
  command.choice("--op", {"sum", "min", "max"}, "The operator; default sum", settings.op);
  command.integer("--root", "The root rank; default 0", settings.root, 0, kMostRanks - 1);
  command.flag("--in-place", "Use one buffer for input and output", settings.in_place);
  command.choice(
      "--memory", {"heap", "library", "registered", "cuda"},
      "The program's own buffers (default), ringrun_alloc's, registered ones, or a GPU's",
      settings.memory);
}

void declare_tuning_rounds(CommandLine& command, BenchSettings& settings) {
  command.integer("--rounds", "Measure each algorithm this many times; default 3",
                  settings.tuning_rounds, 1, 1000);
}

std::string join_keys(const std::vector<Collective>& collectives) {
  std::vector<std::string_view> keys;
  keys.reserve(collectives.size());
  for (const Collective collective : collectives) keys.push_back(key_of(collective));
  return fmt::to_string(fmt::join(keys, ","));
}

std::vector<std::string> worker_command(const BenchSettings& settings) {
  std::vector<std::string> words{"bench-worker",
                                 "--collective=" + join_keys(settings.collectives),
                                 fmt::format("--sizes={}", fmt::join(settings.sizes, ",")),
                                 "--type=" + settings.type,
                                 "--time=" + format_fixed(settings.seconds, 6),
                                 fmt::format("--iterations={}", settings.iterations),
                                 fmt::format("--warmup={}", settings.warm_up_calls),
                                 "--op=" + settings.op,
                                 fmt::format("--root={}", settings.root),
                                 "--memory=" + settings.memory};
  if (settings.in_place) words.emplace_back("--in-place");
  if (settings.tuning_rounds > 0) {
    words.push_back(fmt::format("--rounds={}", settings.tuning_rounds));
  }
  return words;
}

}  // namespace ringrun::detail
