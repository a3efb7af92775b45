#include "launcher/streams/output_queue.hpp"

#include <poll.h>

#include <utility>

namespace ringrun::detail {
namespace {

// Writing in pieces shows whether a slow reader makes progress. A piece ends with a whole line if
// it can, so that another program's writes to the same file fall between lines.
std::size_t piece_bytes(std::string_view bytes) {
  constexpr std::size_t kPieceBytes = std::size_t{32} << 10;
  const std::size_t line_end = bytes.find('\n', kPieceBytes);
  return line_end == std::string_view::npos ? bytes.size() : line_end + 1;
}

}  // namespace

void OutputQueue::write(std::string_view bytes) {
  if (dropping_) return;
  queued_.bytes.append(bytes);
  write_next_batch();
}

void OutputQueue::when_written(control::Task task) {
  if (dropping_ || !busy_) return task();
  (queued_.bytes.empty() ? writing_ : queued_).waiters.push_back(std::move(task));
}

void OutputQueue::write_next_batch() {
  if (busy_ || queued_.bytes.empty()) return;
  busy_ = true;
  has_progressed_ = true;
  writing_.bytes.clear();
  std::swap(writing_, queued_);
  worker_.run([this] { write_on_worker(); }, [this] { batch_written(); });
}

void OutputQueue::write_on_worker() {
  for (std::string_view rest = writing_.bytes; !rest.empty() && !worker_.is_stopping();) {
    if (const ssize_t count = ::write(descriptor_, rest.data(), piece_bytes(rest)); count >= 0) {
      has_progressed_ = true;
      rest.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd file{descriptor_, POLLOUT, 0};
      ::poll(&file, 1, -1);
    } else if (errno != EINTR) {
      error_ = errno;
      return;
    }
  }
}

void OutputQueue::batch_written() {
  if (dropping_) return;
  if (error_ != 0) {
    on_error_(error_);
    return abandon();
  }
  const std::vector<control::Task> waiters = std::exchange(writing_.waiters, {});
  busy_ = false;
  write_next_batch();
  for (const control::Task& waiter : waiters) waiter();
}

void OutputQueue::abandon() {
  if (std::exchange(dropping_, true)) return;
  for (Batch* batch : {&writing_, &queued_}) {
    for (const control::Task& waiter : std::exchange(batch->waiters, {})) waiter();
  }
}

}  // namespace ringrun::detail
