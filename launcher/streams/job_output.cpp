#include "launcher/streams/job_output.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

namespace ringrun::detail {
namespace {

bool standard_streams_share_a_file() {
  struct stat out {};
  struct stat err {};
  return ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 &&
         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

// A line that is redrawn after '\r' gets its tag again.
std::string with_tags(const JobOutput::Source& source, std::string_view text, bool at_line_start) {
  const std::string tag = source.world == 0 ? fmt::format("[{}] ", source.rank)
                                            : fmt::format("[{}.{}] ", source.world, source.rank);
  std::string tagged;
  bool after_return = false;
  for (const char letter : text) {
    if (letter != '\r' && (at_line_start || (after_return && letter != '\n'))) tagged += tag;
    tagged += letter;
    at_line_start = letter == '\n' || (at_line_start && letter == '\r');
    after_return = letter == '\r';
  }
  return tagged;
}

}  // namespace

JobOutput::JobOutput(control::EventLoop& loop, Settings settings)
    : settings_(std::move(settings)), out_(loop, STDOUT_FILENO, [this](int number) {
        settings_.on_error(OutputStream::out, number);
      }) {
  std::fflush(stdout);
  if (standard_streams_share_a_file()) return;
  err_.emplace(loop, STDERR_FILENO,
               [this](int number) { settings_.on_error(OutputStream::err, number); });
}

void JobOutput::open_logs(control::EventLoop& loop, const std::string& folder, int ranks) {
  logs_.emplace(loop, folder, ranks,
                [this](const std::string& warning) { print_message("warning: " + warning); });
}

JobOutput::Target& JobOutput::target_of(OutputStream stream) {
  return stream == OutputStream::err && err_ ? *err_ : out_;
}

void JobOutput::take(Source source, std::string_view text, bool is_last, control::Task on_done) {
  constexpr std::size_t kMostKeptBytes = 8 * kKiB;
  if (logs_) {
    logs_->append(source.world, source.rank, source.stream, text);
    on_done = [this, done = std::move(on_done)] { logs_->when_written(done); };
  }
  if (source.stream == OutputStream::out && settings_.on_line) {
    on_done();
    return pass_to_caller(source.rank, text);
  }
  Target& target = target_of(source.stream);
  const bool may_add_newlines = settings_.tags_lines || target.is_terminal;
  if (is_last && !may_add_newlines && target.open_line != source && text.size() <= kMostKeptBytes) {
    unfinished_[source] = text;
  } else {
    print(source, text);
  }
  target.file.when_written(std::move(on_done));
}

void JobOutput::print(Source source, std::string_view text) {
  if (text.empty()) return;
  Target& target = target_of(source.stream);
  const bool is_tagged = settings_.tags_lines && source.rank != kNoRank;
  const bool continues = target.open_line == source;
  // Untagged output to a pipe or a file gets no newline that the ranks did not write.
  if (target.open_line && !continues &&
      (is_tagged || source.rank == kNoRank || (target.is_terminal && text.front() != '\r'))) {
    target.file.write("\n");
  }
  target.file.write(is_tagged ? with_tags(source, text, !continues) : text);
  target.open_line = text.back() == '\n' ? std::nullopt : std::optional(source);
}

void JobOutput::pass_to_caller(int rank, std::string_view text) {
  const Source source{0, rank, OutputStream::out};
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    auto start = unfinished_.extract(source);
    const std::string_view rest = text.substr(0, end);
    text.remove_prefix(end + 1);
    settings_.on_line(rank, start ? start.mapped().append(rest) : rest);
  }
  if (!text.empty()) unfinished_[source].append(text);
}

void JobOutput::flush_last_lines(OutputStream stream) {
  for (auto& [source, text] : std::exchange(unfinished_, {})) {
    if (source.stream != stream) {
      unfinished_.emplace(source, std::move(text));
    } else if (stream == OutputStream::out && settings_.on_line) {
      settings_.on_line(source.rank, text);
    } else {
      print(source, text);
    }
  }
}

void JobOutput::print_message(std::string_view text) {
  print({}, fmt::format("ringrun: {}\n", text));
}

// The logs go first, since their failure is printed.
void JobOutput::when_written(control::Task task) {
  control::Task await_streams = [this, task = std::move(task)] {
    out_.file.when_written([this, task] { target_of(OutputStream::err).file.when_written(task); });
  };
  if (!logs_) return await_streams();
  logs_->when_written(std::move(await_streams));
}

void JobOutput::abandon_stuck_files() {
  if (logs_) logs_->abandon_if_stuck();
  if (err_ && err_->file.is_stuck()) err_->file.abandon();
  if (!out_.file.is_stuck()) return;
  print_message("warning: the rest of standard output is dropped, since nothing reads it");
  out_.file.abandon();
}

void JobOutput::forget_progress() {
  if (logs_) logs_->forget_progress();
  if (err_) err_->file.forget_progress();
  out_.file.forget_progress();
}

}  // namespace ringrun::detail
