#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "collectives/msccl/xml.hpp"
#include "launcher/modes/common/failure.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/table.hpp"

namespace ringrun::detail {
namespace {

nlohmann::ordered_json verification_document(const CheckedXml& checked) {
  using Json = nlohmann::ordered_json;
  const Schedule& schedule = checked.schedule;
  const auto place = [](int index) { return index < 0 ? Json() : Json(index); };
  Json problems = Json::array();
  for (const Problem& problem : checked.verification.problems) {
    problems.push_back({{"kind", name_of(problem.kind)},
                        {"rank", place(problem.rank)},
                        {"thread_block", place(problem.lane)},
                        {"step", place(problem.step)},
                        {"message", problem.message}});
  }
  return {{"valid", checked.verification.valid()},
          {"problems", problems},
          {"name", schedule.name},
          {"collective", key_of(schedule.collective)},
          {"ranks", schedule.ranks.size()},
          {"in_place", schedule.in_place},
          {"out_of_place", schedule.out_of_place}};
}

std::string describe_right_schedule(const CheckedXml& checked) {
  const Schedule& schedule = checked.schedule;
  const ScheduleFacts& facts = checked.verification.facts;
  const auto yes_or_no = [](bool value) { return value ? "yes" : "no"; };
  Table table({{"schedule", Align::left}, {schedule.name, Align::left}});
  table.add_row({"collective", std::string(key_of(schedule.collective))});
  table.add_row({"ranks", std::to_string(schedule.ranks.size())});
  if (has_root(schedule.collective)) table.add_row({"root", std::to_string(schedule.root)});
  table.add_row({"chunks in a block", std::to_string(schedule.ranks[0].chunks_per_block)});
  table.add_row({"in place", yes_or_no(schedule.in_place)});
  table.add_row({"out of place", yes_or_no(schedule.out_of_place)});
  if (reduces(schedule.collective)) {
    table.add_row({"reduces in rank order", yes_or_no(facts.keeps_rank_order)});
  }
  if (schedule.collective == Collective::all_reduce) {
    table.add_row({"same bits on all ranks", yes_or_no(facts.same_bits)});
  }
  return table.text();
}

}  // namespace

int run_verify(CommandLine& command) {
  std::string path;
  std::size_t ranks = 0;
  command.json_flag();
  command.integer("-n,--np", "Also require the schedule to have this many ranks", ranks, 1,
                  kMaxScheduleRanks);
  command.positional("FILE", "A schedule in MSCCL XML", path);
  command.footer("Exit status: 0 for a right schedule, 1 for a wrong one, 2 for a bad file.");
  LaunchOptions unused;  // every mode takes them, and this one starts no job
  command.begin_unused_flags();
  add_launch_options(command, unused);
  if (!command.parse()) return 0;

  InterruptionDocument on_interruption(command.json());
  const CheckedXml checked = read_msccl(read_file(path, kMaxXmlBytes), path);
  on_interruption.disarm();
  if (ranks != 0 && ranks != checked.schedule.ranks.size()) {
    throw Error(Fault::invalid_argument, fmt::format("{} has ngpus=\"{}\", not {}", path,
                                                     checked.schedule.ranks.size(), ranks));
  }
  const bool valid = checked.verification.valid();
  if (command.json()) {
    print_json(verification_document(checked));
  } else if (valid) {
    print_text(describe_right_schedule(checked) + printable(path) +
               " is valid: right result, no race, no deadlock\n");
  } else {
    print_text(
        fmt::format("{}\n{} is not valid\n", checked.verification.summary(), printable(path)));
  }
  return valid ? 0 : 1;
}

}  // namespace ringrun::detail
