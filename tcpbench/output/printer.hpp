#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "tcpbench/session/report.hpp"

namespace ringrun::detail::tcpbench {

struct PrintOptions {
  bool json_document = false;  // one for each test, at its end
  bool json_events = false;    // a line for each, as it happens
  double interval_seconds = 1;
  // The rest is for text.
  char unit = 'a';  // see text.hpp
  bool verbose = false;
  std::string timestamp_format;  // strftime's, for the start of each line

  bool is_text() const { return !json_document && !json_events; }
};

// Prints tests as they go, from any thread. While a server runs several, each line of text starts
// with its test's number.
class Printer {
 public:
  using Write = std::function<void(std::string_view)>;

  // `write` gets whole lines, and may throw Error. `exit_status` is asked for failed tests.
  Printer(PrintOptions options, Write write, std::function<int(const TestReport&)> exit_status)
      : options_(std::move(options)),
        write_(std::move(write)),
        exit_status_(std::move(exit_status)) {}

  // Sets every callback but `ended`, which the caller sets.
  Observer observer();
  void print_end(const TestReport& report);
  // Lines that belong to no test. JSON has no place for them, so it leaves them out.
  void print_remark(std::string_view lines);

 private:
  void print_start(const TestReport& report);
  void print_interval(const TestReport& report, const IntervalReport& interval);
  ServerOutput output_for_client(const TestReport& report) const;

  std::string end_text(const TestReport& report) const;
  std::string timestamp(WallClock::time_point time) const;
  void write_lines(const TestReport& report, std::string_view lines) const;

  const PrintOptions options_;
  const Write write_;
  const std::function<int(const TestReport&)> exit_status_;
  std::mutex mutex_;
  std::set<int> running_;
};

}  // namespace ringrun::detail::tcpbench
