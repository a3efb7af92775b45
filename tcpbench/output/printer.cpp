#include "tcpbench/output/printer.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "tcpbench/output/iperf_json.hpp"
#include "tcpbench/output/text.hpp"

namespace ringrun::detail::tcpbench {
namespace {

std::string with_prefix(const std::string& prefix, std::string_view lines) {
  std::string text;
  while (!lines.empty()) {
    const std::size_t length = std::min(lines.find('\n'), lines.size());
    text.append(prefix).append(lines.substr(0, length)) += '\n';
    lines.remove_prefix(std::min(length + 1, lines.size()));
  }
  return text;
}

}  // namespace

Observer Printer::observer() {
  return {
      .interval_seconds = options_.interval_seconds,
      .keep_intervals = options_.json_document,
      .started = [this](const TestReport& report) { print_start(report); },
      .interval =
          [this](const TestReport& report, const IntervalReport& interval) {
            print_interval(report, interval);
            return true;
          },
      .output_for_client = [this](const TestReport& report) { return output_for_client(report); }};
}

void Printer::print_start(const TestReport& report) {
  const std::lock_guard lock(mutex_);
  running_.insert(report.test_number);
  if (options_.json_events) write_(start_event(report));
  if (options_.is_text()) write_lines(report, opening_text(report, options_.verbose));
}

void Printer::print_interval(const TestReport& report, const IntervalReport& interval) {
  const std::lock_guard lock(mutex_);
  if (options_.json_events) write_(interval_event(report, interval));
  if (options_.is_text() && options_.interval_seconds > 0) {
    write_lines(report, interval_text(report, interval, options_.unit));
  }
}

void Printer::print_end(const TestReport& report) {
  const std::lock_guard lock(mutex_);
  running_.erase(report.test_number);
  if (options_.json_events) write_(closing_events(report));
  if (options_.json_document) write_(iperf_document(report, exit_status_(report)) + "\n");
  if (options_.is_text()) write_lines(report, end_text(report));
}

void Printer::print_remark(std::string_view lines) {
  const std::lock_guard lock(mutex_);
  if (options_.is_text()) write_(with_prefix(timestamp(WallClock::now()), lines));
}

// Built from this test's report alone, so that no client sees another's test.
ServerOutput Printer::output_for_client(const TestReport& report) const {
  TestReport shown = report;
  std::string remark;
  if (const std::size_t most = report.most_intervals_for_client(); shown.intervals.size() > most) {
    shown.intervals.resize(most);
    remark = fmt::format("The server sends at most {} intervals of this test\n", most);
  }
  if (!options_.is_text()) return {.text = remark, .json = iperf_document(shown, 0)};
  std::string text =
      with_prefix(timestamp(shown.start_time), opening_text(shown, options_.verbose));
  for (const IntervalReport& interval : shown.intervals) {
    if (options_.interval_seconds == 0) break;
    text +=
        with_prefix(timestamp(interval.end_time), interval_text(shown, interval, options_.unit));
  }
  return {.text = text + with_prefix(timestamp(WallClock::now()), remark + end_text(shown))};
}

std::string Printer::end_text(const TestReport& report) const {
  return summary_text(report, options_.unit, options_.verbose) + server_output_text(report);
}

std::string Printer::timestamp(WallClock::time_point time) const {
  const std::time_t seconds = WallClock::to_time_t(time);
  std::tm calendar{};
  std::array<char, 1024> text{};
  return {text.data(), std::strftime(text.data(), text.size(), options_.timestamp_format.c_str(),
                                     ::localtime_r(&seconds, &calendar))};
}

void Printer::write_lines(const TestReport& report, std::string_view lines) const {
  std::string prefix = timestamp(WallClock::now());
  if (report.is_client && !report.parameters.title.empty()) {
    prefix += report.parameters.title + ":  ";
  }
  if (running_.size() > running_.count(report.test_number)) {
    prefix += fmt::format("test {}: ", report.test_number);
  }
  write_(with_prefix(prefix, lines));
}

}  // namespace ringrun::detail::tcpbench
