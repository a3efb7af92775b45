// The ranks' stacks: asking the daemons for them, and showing them beneath a verdict or a warning.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {

// A daemon answers within this time, with what it has by then.
inline constexpr double kTakingStacksSeconds = 2;

// One short line that cannot act on a terminal: control characters and bad UTF-8 are escaped.
std::string printable(std::string_view text);
// Makes the lines printable, and leaves out the middle of a deep stack.
Stack fit_stack(const Stack& lines);

// Indented lines, with each stack once for all ranks that are in the same calls. The smallest
// groups come first, since the odd one out is the likeliest culprit.
std::string describe_stacks(const std::map<int, Stack>& by_rank);

struct StackOrder {
  int rank = 0;
  int pid = 0;     // of the process that has joined, or 0
  int thread = 0;  // 0 for the main one
};

class StackCollector {
 public:
  using Ask = std::function<void(std::uint64_t request, const std::vector<StackOrder>& orders)>;
  using OnText = std::function<void(const std::string& text)>;

  // `on_text` is called once, by this or by one of the calls below, and may call them in turn.
  void collect(const JobView& job, const std::vector<int>& ranks, double now, const Ask& ask,
               OnText on_text);
  void take(std::uint64_t request, int rank, const Stack& stack);

  // A request is answered, with the stacks that have come, once it awaits no rank or is overdue.
  void review(double now);
  void give_up_on(int rank);
  void give_up();

  std::size_t open_requests() const noexcept { return requests_.size(); }

 private:
  struct Request {
    std::uint64_t number = 0;
    double due_at = 0;
    OnText on_text;
    std::set<int> awaited{};
    std::map<int, Stack> stacks{};
  };

  void answer_if(const std::function<bool(const Request&)>& is_over);

  std::list<Request> requests_;
  std::uint64_t last_number_ = 0;
};

}  // namespace ringrun::detail::control
