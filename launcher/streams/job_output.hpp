#pragma once

#include <map>
#include <optional>
#include <utility>

#include "launcher/daemon/protocol.hpp"
#include "launcher/streams/output_queue.hpp"
#include "launcher/streams/rank_logs.hpp"

namespace ringrun::detail {

// All that a running job prints: the ranks' lines, and the launcher's own between them.
class JobOutput {
 public:
  struct Settings {
    bool tags_lines = false;
    // If set, it gets the ranks' standard output, which is then not printed.
    std::function<void(int rank, std::string_view line)> on_line;
    std::function<void(OutputStream stream, int error_number)> on_error;
  };

  struct Source {
    int world = 0;
    int rank = kNoRank;
    OutputStream stream = OutputStream::err;

    auto operator<=>(const Source&) const = default;
  };

  JobOutput(control::EventLoop& loop, Settings settings);
  // From now on the ranks' output also goes to files. Throws if they cannot be made.
  void open_logs(control::EventLoop& loop, const std::string& folder, int ranks);

  // `is_last` marks a stream's end that has no newline. `on_done` says that more may be sent.
  void take(Source source, std::string_view text, bool is_last, control::Task on_done);
  // Prints the unfinished last lines, which were held back so that no other line would join them.
  void flush_last_lines(OutputStream stream);

  // "ringrun: " + text, on a line of its own on standard error.
  void print_message(std::string_view text);

  void when_written(control::Task task);
  // Gives up on each file whose reader has taken nothing since forget_progress().
  void abandon_stuck_files();
  void forget_progress();

 private:
  struct Target {
    Target(control::EventLoop& loop, int descriptor, std::function<void(int)> on_error)
        : file(loop, descriptor, std::move(on_error)), is_terminal(::isatty(descriptor) != 0) {}

    OutputQueue file;
    bool is_terminal;
    std::optional<Source> open_line;  // whose unfinished line was written last
  };

  Target& target_of(OutputStream stream);
  void print(Source source, std::string_view text);
  void pass_to_caller(int rank, std::string_view text);

  Settings settings_;
  Target out_;
  std::optional<Target> err_;  // none if it is the same file: two writers would mix their lines
  std::map<Source, std::string> unfinished_;
  std::optional<RankLogs> logs_;
};

}  // namespace ringrun::detail
