#pragma once

#include <map>
#include <optional>
#include <utility>

#include "launcher/daemon/protocol.hpp"
#include "launcher/streams/output_file.hpp"

namespace ringrun::detail {

// All that a running job prints: the ranks' lines, and the launcher's own between them.
class JobOutput {
 public:
  struct Settings {
    bool tags_lines = false;
    // If set, it takes standard output.
    std::function<void(int rank, std::string_view line)> on_line;
    std::function<void(OutputStream stream, int error_number)> on_error;
  };

  JobOutput(control::EventLoop& loop, Settings settings);

  // `is_last` marks a stream's end that has no newline. `on_done` says that more may be sent.
  void take(int rank, OutputStream stream, std::string_view text, bool is_last,
            control::Task on_done);
  // Passes on the unfinished last lines that were kept out of the way of other ranks' lines.
  void flush_last_lines(OutputStream stream);

  // "ringrun: " + text, on a line of its own on standard error.
  void say(std::string_view text);

  void when_written(control::Task task);
  // Gives up on each file whose reader has taken nothing since forget_progress().
  void abandon_stuck_files();
  void forget_progress();

 private:
  struct Source {
    int rank = kNoRank;
    OutputStream stream = OutputStream::err;

    bool operator==(const Source&) const = default;
    bool operator<(const Source& other) const {
      return std::pair(rank, stream) < std::pair(other.rank, other.stream);
    }
  };

  struct Target {
    Target(control::EventLoop& loop, int descriptor, std::function<void(int)> on_error);

    OutputFile file;
    bool is_terminal;
    std::optional<Source> open_line;  // whose unfinished line was written last
  };

  Target& target_of(OutputStream stream);
  void print(Source source, std::string_view text);
  void hand_over(int rank, std::string_view text);

  Settings settings_;
  Target out_;
  std::optional<Target> err_;  // none if it is the same file, which one writer must have alone
  std::map<Source, std::string> unfinished_;
};

}  // namespace ringrun::detail
