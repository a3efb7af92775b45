#include "launcher/daemon/output_relay.hpp"

#include "launcher/process/pipe_ends.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {

Descriptor OutputRelay::open(int rank, OutputStream stream, bool shows_unfinished_lines) {
  Pipe pipe = make_pipe();
  const auto source = sources_.emplace(sources_.end(), io_, non_blocking(std::move(pipe.reader)));
  source->rank = rank;
  source->stream = stream;
  source->shows_unfinished_lines = shows_unfinished_lines;
  source->pipe.when_readable([this, source] { read(source); });
  return std::move(pipe.writer);
}

void OutputRelay::read(SourceRef source) {
  // More than the largest pipe holds can come only from a writer outside the job.
  constexpr std::size_t kMostBytesAfterFinish = 2 * kMiB;
  do {
    source->awaits_credit = window(source->stream).credit_bytes <= 0;
    if (source->awaits_credit) {
      window(source->stream).waiting.push_back(source);
      return;
    }
    const std::optional<std::string_view> bytes = read_available(source->pipe.descriptor());
    if (!bytes && !on_sent_) break;
    if (!bytes || bytes->empty() || source->bytes_after_finish > kMostBytesAfterFinish) {
      send(*source, source->lines.take_unfinished(), true);
      sources_.erase(source);
      report_if_finished();
      return;
    }
    if (on_sent_) source->bytes_after_finish += bytes->size();
    send(*source, source->lines.add(*bytes));
    show_unfinished_line_soon(*source);
  } while (on_sent_);
  source->pipe.when_readable([this, source] { read(source); });
}

void OutputRelay::show_unfinished_line_soon(Source& source) {
  constexpr std::chrono::milliseconds kDelay{50};
  const auto should_show = [&source] {
    return !source.lines.empty() &&
           (source.shows_unfinished_lines || source.lines.holds_progress());
  };
  if (source.is_delayed || !should_show()) return;
  source.is_delayed = true;
  source.delay.after(kDelay, [this, &source, should_show] {
    source.is_delayed = false;
    if (should_show()) send(source, source.lines.take_unfinished());
  });
}

void OutputRelay::send(const Source& source, std::string_view text, bool is_last) {
  if (text.empty()) return;
  window(source.stream).credit_bytes -= static_cast<std::int64_t>(text.size());
  send_({MessageType::output, source.rank, static_cast<int>(source.stream), is_last ? 1 : 0, text});
}

void OutputRelay::add_credit(OutputStream stream, std::int64_t bytes) {
  Window& open = window(stream);
  open.credit_bytes += bytes;
  while (open.credit_bytes > 0 && !open.waiting.empty()) {
    const SourceRef source = open.waiting.front();
    open.waiting.pop_front();
    read(source);
  }
}

void OutputRelay::discard() {
  for (const OutputStream stream : {OutputStream::out, OutputStream::err}) {
    window(stream).credit_bytes = 0;
    add_credit(stream, INT64_MAX);
  }
}

void OutputRelay::finish(control::Task on_sent) {
  on_sent_ = std::move(on_sent);
  for (auto next = sources_.begin(); next != sources_.end();) {
    const SourceRef source = next++;
    source->pipe.forget_requests();
    if (!source->awaits_credit) read(source);
  }
  report_if_finished();
}

void OutputRelay::report_if_finished() {
  if (on_sent_ && sources_.empty()) std::exchange(on_sent_, {})();
}

}  // namespace ringrun::detail
