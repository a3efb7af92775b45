#include "runtime/control/diagnosis/stacks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/printable.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

// Ranks that compute are at different lines of one function.
Stack without_innermost_line(Stack stack) {
  if (!stack.empty() && !stack[0].starts_with('('))
    stack[0].resize(std::min(stack[0].rfind(" at "), stack[0].size()));
  return stack;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::size_t kMostBytes = 240;
  std::string line;
  while (!text.empty() && line.size() < kMostBytes) {
    const std::size_t bytes = printable_bytes(text);
    line += bytes > 0 ? std::string(text.substr(0, bytes))
                      : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return text.empty() ? line : line + "...";
}

Stack fit_stack(const Stack& lines) {
  constexpr std::size_t kInnerLines = 14, kOuterLines = 5;
  const bool is_deep = lines.size() > kInnerLines + kOuterLines + 1;
  Stack stack;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    if (is_deep && index == kInnerLines) {
      stack.push_back(fmt::format("({} more)", lines.size() - kInnerLines - kOuterLines));
      index = lines.size() - kOuterLines;
    }
    stack.push_back(printable(lines[index]));
  }
  return stack;
}

std::string describe_stacks(const std::map<int, Stack>& by_rank) {
  constexpr std::size_t kMostGroups = 8;
  std::map<Stack, std::vector<int>> alike;
  for (const auto& [rank, stack] : by_rank) {
    if (!stack.empty()) alike[without_innermost_line(stack)].push_back(rank);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(alike.size());
  for (auto& [stack, ranks] : alike) groups.push_back(std::move(ranks));
  std::ranges::sort(
      groups, {}, [](const std::vector<int>& ranks) { return std::pair(ranks.size(), ranks[0]); });
  // The largest is always shown, since the others mean little without it.
  std::size_t left_out = 0;
  if (groups.size() > kMostGroups) {
    left_out = groups.size() - kMostGroups;
    groups.erase(groups.begin() + kMostGroups - 1, groups.end() - 1);
  }
  std::string text;
  for (const std::vector<int>& ranks : groups) {
    const Stack& stack = by_rank.at(ranks[0]);
    if (stack.size() == 1 && stack[0].starts_with('(')) {
      text += fmt::format("\n  no stack of {} {}", format_ranks(ranks), stack[0]);
      continue;
    }
    text += fmt::format("\n  stack of {}:", format_ranks(ranks));
    for (const std::string& line : stack) text += "\n    " + line;
  }
  if (left_out > 0) text += fmt::format("\n  other stacks, left out: {}", left_out);
  return text;
}

void StackCollector::collect(const JobView& job, const std::vector<int>& ranks, double now,
                             const Ask& ask, OnText on_text) {
  constexpr double kTravelSeconds = 0.5;
  Request request{++last_number_, now + kTakingStacksSeconds + kTravelSeconds, std::move(on_text)};
  std::vector<StackOrder> orders;
  for (const int rank : ranks) {
    const RankView& view = job.ranks[rank];
    if (view.child_pid == 0 || view.wait_status) continue;
    const bool waits = view.can_answer() && view.snapshot && view.snapshot->waiting;
    orders.push_back(
        {rank, view.joined() ? view.pid : 0, waits ? view.snapshot->waiting->thread : 0});
    request.awaited.insert(rank);
  }
  if (orders.empty()) return request.on_text("");
  requests_.push_back(std::move(request));
  ask(last_number_, orders);
}

void StackCollector::take(std::uint64_t request, int rank, const Stack& stack) {
  const auto found = std::ranges::find(requests_, request, &Request::number);
  if (found != requests_.end() && found->awaited.erase(rank) > 0) found->stacks[rank] = stack;
}

void StackCollector::review(double now) {
  for (Request& request : requests_) {
    if (now < request.due_at) continue;
    for (const int rank : std::exchange(request.awaited, {}))
      request.stacks[rank] = {"(the daemon has not answered)"};
  }
  answer_if([](const Request& request) { return request.awaited.empty(); });
}

void StackCollector::give_up_on(int rank) {
  for (Request& request : requests_) request.awaited.erase(rank);
  answer_if([](const Request& request) { return request.awaited.empty(); });
}

void StackCollector::give_up() {
  answer_if([](const Request&) { return true; });
}

void StackCollector::answer_if(const std::function<bool(const Request&)>& is_over) {
  for (auto over = std::ranges::find_if(requests_, is_over); over != requests_.end();
       over = std::ranges::find_if(requests_, is_over)) {
    const Request request = std::move(*over);
    requests_.erase(over);
    request.on_text(describe_stacks(request.stacks));
  }
}

}  // namespace ringrun::detail::control
