#include "runtime/control/diagnosis/disagreement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

// The ranks that made the same call at one sequence number.
struct Side {
  const ReportedCall* call = nullptr;  // null if they make no further call
  bool freed = false;                  // with no call: they freed the communicator
  std::vector<int> ranks;
};

struct Field {
  std::string name, value;
};

// A call that only moves bytes shows no type, unless it names its elements or `needs_type` is set.
std::vector<Field> fields_of(const ReportedCall& call, bool needs_type = false) {
  std::vector<Field> fields;
  if (!call.has_arguments()) return fields;
  const bool counted = !call.uneven || call.count != 0;
  const std::string count = std::to_string(call.count);
  if (!call.element_name.empty()) {
    fields.push_back({"type", call.element_name});
  } else if (needs_type || reduces(call.collective)) {
    fields.push_back({"type", std::string(detail::name_of(call.type))});
  }
  if (reduces(call.collective)) {
    fields.push_back({"op", call.op});
    if (counted) fields.push_back({call.uneven ? "total count" : "count", count});
  } else if (call.collective != Collective::barrier && counted) {
    fields.push_back({call.uneven ? "total size" : "size", count + " B"});
  }
  if (has_root(call.collective)) fields.push_back({"root", std::to_string(call.root)});
  return fields;
}

std::string show_call(const JobView& job, const Side& side, std::uint64_t sequence) {
  if (side.call == nullptr) return side.freed ? job.name_free() : job.name_finalize();
  std::vector<std::string> arguments;
  for (const auto& [name, value] : fields_of(*side.call))
    arguments.push_back(fmt::format("{} {}", name, value));
  const std::string call = fmt::format("{} #{}", job.name_function(*side.call), sequence);
  return arguments.empty() ? call : fmt::format("{} ({})", call, fmt::join(arguments, ", "));
}

// The largest first.
std::vector<Side> sides_at(const JobView& job, std::uint64_t context, std::uint64_t sequence) {
  std::map<std::optional<std::uint64_t>, Side> by_signature;
  for (const int rank : job.members.at(context)) {
    const History* history = job.ranks[rank].history(context);
    if (history == nullptr) continue;
    const ReportedCall* call = history->find(sequence);
    const std::optional<Snapshot>& snapshot = job.ranks[rank].snapshot;
    const bool finalizing = snapshot && snapshot->finalizing;
    if (call == nullptr && (history->begun >= sequence || !(finalizing || history->closed))) {
      continue;
    }
    Side& side = by_signature[call != nullptr ? std::optional(call->signature) : std::nullopt];
    side.call = call;
    side.freed = history->closed;
    side.ranks.push_back(rank);
  }
  std::vector<Side> sides;
  sides.reserve(by_signature.size());
  for (auto& [signature, side] : by_signature) sides.push_back(std::move(side));
  // Of equal sides the one with the lowest rank comes last, and so is named first.
  std::sort(sides.begin(), sides.end(), [](const Side& left, const Side& right) {
    return std::pair(left.ranks.size(), left.ranks[0]) >
           std::pair(right.ranks.size(), right.ranks[0]);
  });
  return sides;
}

std::string headline(const JobView& job, std::uint64_t context, const Side& minority,
                     const Side& majority, bool tie) {
  const std::string start =
      fmt::format("{} called {}", job.name_ranks(minority.ranks),
                  minority.call != nullptr ? job.name_call(context, *minority.call)
                                           : show_call(job, minority, 0));
  const std::string others = tie ? job.name_ranks(majority.ranks) : format_ranks(majority.ranks);
  const auto others_called = [&](const std::string& call) {
    return fmt::format("{}; {} called {}", start, others, call);
  };
  if (minority.call == nullptr) return others_called(job.name_call(context, *majority.call));
  if (majority.call == nullptr) return others_called(show_call(job, majority, 0));
  const std::string function = job.name_function(*majority.call);
  const bool is_same_function = job.name_function(*minority.call) == function;
  if (job.name_collective(*minority.call) != job.name_collective(*majority.call)) {
    if (!is_same_function) return others_called(function);
    return fmt::format("{}, which began {}; {} began {}", start,
                       job.name_collective(*minority.call), others,
                       job.name_collective(*majority.call));
  }
  // Functions that are built on the same collective differ in more than its arguments.
  if (!is_same_function) return others_called(function);
  std::vector<std::string> ours, theirs;
  for (const Field& field : fields_of(*minority.call, true)) {
    for (const Field& other : fields_of(*majority.call, true)) {
      if (other.name != field.name || other.value == field.value) continue;
      ours.push_back(field.name + " " + field.value);
      theirs.push_back(other.value);
    }
  }
  if (!ours.empty()) {
    return fmt::format("{} with {}; {} used {}", start, fmt::join(ours, " and "), others,
                       fmt::join(theirs, " and "));
  }
  if (minority.call->uneven)
    return fmt::format("{} with other counts than {}", start, format_ranks(majority.ranks));
  return fmt::format(
      "{} with another algorithm or schedule than {}; give all ranks the same options and files",
      start, format_ranks(majority.ranks));
}

Disagreement describe_sides(const JobView& job, std::uint64_t context, std::uint64_t sequence,
                            const std::vector<Side>& sides) {
  const Side& majority = sides.front();
  const Side& minority = sides.back();
  const bool tie = minority.ranks.size() == majority.ranks.size();
  std::vector<std::string> lines;
  std::set<int> missing(job.members.at(context).begin(), job.members.at(context).end());
  for (auto side = sides.rbegin(); side != sides.rend(); ++side) {
    lines.push_back(
        fmt::format("{}: {}", format_ranks(side->ranks), show_call(job, *side, sequence)));
    for (const int rank : side->ranks) missing.erase(rank);
  }
  if (!missing.empty()) {
    lines.push_back(format_ranks({missing.begin(), missing.end()}) +
                    ": not seen to make this call");
  }
  return {{.text = headline(job, context, minority, majority, tie) + indent_lines(lines),
           .fault = Fault::mismatch,
           .culprit = tie ? kNoRank : minority.ranks[0]},
          missing.empty()};
}

// The earliest call at which there are two sides. It reads each history once.
std::optional<std::uint64_t> first_difference(const JobView& job, std::uint64_t context) {
  constexpr std::uint64_t kNever = UINT64_MAX;
  std::map<std::uint64_t, std::uint64_t> signatures;  // by sequence
  std::uint64_t first = kNever;
  std::uint64_t fewest_calls = kNever;  // of a rank that makes no more
  const History* previous = nullptr;
  for (const int rank : job.members.at(context)) {
    const History* history = job.ranks[rank].history(context);
    if (history == nullptr) continue;
    const std::optional<Snapshot>& snapshot = job.ranks[rank].snapshot;
    if (history->closed || (snapshot && snapshot->finalizing))
      fewest_calls = std::min(fewest_calls, history->begun);
    if (std::exchange(previous, history) == history) continue;
    for (const std::vector<ReportedCall>* calls : {&history->recent, &history->probed}) {
      for (const ReportedCall& call : *calls) {
        if (signatures.try_emplace(call.sequence, call.signature).first->second != call.signature)
          first = std::min(first, call.sequence);
      }
    }
  }
  if (const auto beyond = signatures.upper_bound(fewest_calls); beyond != signatures.end())
    first = std::min(first, beyond->first);
  return first == kNever ? std::nullopt : std::optional(first);
}

}  // namespace

std::optional<Disagreement> find_disagreement(const JobView& job) {
  for (const auto& [context, members] : job.members) {
    const std::optional<std::uint64_t> sequence = first_difference(job, context);
    if (!sequence) continue;
    const std::vector<Side> sides = sides_at(job, context, *sequence);
    if (sides.size() > 1) return describe_sides(job, context, *sequence, sides);
  }
  return std::nullopt;
}

}  // namespace ringrun::detail::control
