#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/error.hpp"
#include "launcher/modes/common/failure.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/status/inquiry.hpp"

namespace ringrun::detail {
namespace {

using StatusJson = nlohmann::ordered_json;

std::string status_cell(const StatusJson& value) {
  return value.is_null() ? "-" : value.is_string() ? value.get<std::string>() : value.dump();
}

std::string describe_job_in_a_line(const StatusJson& job) {
  const std::string name = "job " + status_cell(job.at("job"));
  if (job.at("launcher") == "stopped") return name + ": its launcher is stopped\n";
  if (job.at("launcher") == "silent") return name + ": its launcher does not answer\n";
  const auto seconds = std::llround(job.at("seconds").get<double>());
  const std::size_t ranks = job.at("ranks").size();
  return fmt::format("{}: {}, {} rank{}, for {}:{:02}:{:02}\n", name,
                     printable(status_cell(job.at("program"))), ranks, ranks == 1 ? "" : "s",
                     seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string name_status_ranks(int world, const std::vector<int>& ranks) {
  const std::string text = format_ranks(ranks);
  return (world == 0 ? "" : fmt::format("world {}: ", world)) + text.substr(text.find(' ') + 1);
}

std::string state_cell(const StatusJson& rank) {
  return status_cell(rank.at("state")) + (rank.at("straggler").get<bool>() ? ", slow" : "");
}

std::string tabulate_each_rank(const StatusJson& ranks) {
  Table table({{"rank"},
               {"host", Align::left},
               {"pid"},
               {"state", Align::left},
               {"waited (s)"},
               {"kept waiting (s)"},
               {"last call", Align::left}});
  for (const StatusJson& rank : ranks) {
    table.add_row({name_status_ranks(rank.at("world").get<int>(), {rank.at("rank").get<int>()}),
                   status_cell(rank.at("host")), status_cell(rank.at("pid")), state_cell(rank),
                   format_fixed(rank.at("waited_seconds").get<double>(), 1),
                   format_fixed(rank.at("kept_waiting_seconds").get<double>(), 1),
                   status_cell(rank.at("last_call"))});
  }
  return table.text();
}

// Ranks that are in the same function and state share a row.
std::string tabulate_alike_ranks(const StatusJson& ranks) {
  constexpr std::size_t kMostRankCharacters = 40;
  std::map<std::tuple<int, std::string, std::string>, std::vector<int>> alike;
  for (const StatusJson& rank : ranks) {
    const std::string call = status_cell(rank.at("last_call"));
    alike[{rank.at("world").get<int>(), state_cell(rank), call.substr(0, call.find(' '))}]
        .push_back(rank.at("rank").get<int>());
  }
  Table table({{"ranks", Align::left}, {"state", Align::left}, {"last call", Align::left}});
  for (const auto& [facts, numbers] : alike) {
    const auto& [world, state, call] = facts;
    table.add_row({shortened(name_status_ranks(world, numbers), kMostRankCharacters), state, call});
  }
  return table.text();
}

std::string describe_jobs(const StatusJson& jobs, bool lists_each_rank) {
  constexpr std::size_t kMostRanksInOverview = 16;
  std::string text;
  for (const StatusJson& job : jobs) {
    text += (text.empty() ? "" : "\n") + describe_job_in_a_line(job);
    const StatusJson& ranks = job.at("ranks");
    if (ranks.empty()) continue;
    text += lists_each_rank || ranks.size() <= kMostRanksInOverview ? tabulate_each_rank(ranks)
                                                                    : tabulate_alike_ranks(ranks);
  }
  return text.empty() ? "None of your jobs was launched on this host and still runs.\n" : text;
}

}  // namespace

int run_status(CommandLine& command) {
  std::string job;
  command.json_flag();
  command.positional("JOB", "Only this job, with a row for each rank; it is its launcher's pid",
                     job, false);
  command.footer("Exit status: 1 if JOB is not a running job of yours.");
  LaunchOptions unused;  // every mode takes them, and this one starts no job
  command.begin_unused_flags();
  add_launch_options(command, unused);
  if (!command.parse()) return 0;

  std::optional<pid_t> only;
  if (!job.empty()) only = static_cast<pid_t>(parse_integer(job, "JOB", 1, INT32_MAX));
  InterruptionDocument on_interruption(command.json());
  StatusJson jobs = ask_launchers(only);
  on_interruption.disarm();
  if (only && jobs.empty()) {
    throw Error(Fault::system, fmt::format("you have no running job {} from this host", *only),
                "`ringrun status` lists your jobs");
  }
  if (command.json()) {
    print_json(StatusJson{{"jobs", std::move(jobs)}});
  } else {
    print_text(describe_jobs(jobs, only.has_value()));
  }
  return 0;
}

}  // namespace ringrun::detail
