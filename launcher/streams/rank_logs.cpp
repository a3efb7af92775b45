#include "launcher/streams/rank_logs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <system_error>
#include <utility>

namespace ringrun::detail {
namespace {

constexpr int kLogFlags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;

std::string describe_log_failure(std::string_view verb, const std::string& path) {
  const std::string reason = std::system_category().message(errno);
  return fmt::format("cannot {} {} for --log-dir: {}", verb, quote(path), reason);
}

void make_log_folder(const std::string& folder) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    const std::string part = folder.substr(0, end);
    if (::access(part.c_str(), F_OK) == 0 || ::mkdir(part.c_str(), 0777) == 0 || errno == EEXIST)
      continue;
    throw Error(Fault::invalid_argument, describe_log_failure("make the folder", part),
                "check the path");
  }
}

}  // namespace

RankLogs::RankLogs(control::EventLoop& loop, std::string folder, int ranks,
                   std::function<void(const std::string&)> on_error)
    : folder_(std::move(folder)), on_error_(std::move(on_error)), worker_(loop) {
  make_log_folder(folder_);
  for (int rank = 0; rank < ranks; ++rank) {
    for (const OutputStream stream : {OutputStream::out, OutputStream::err}) {
      const std::string& path = *begun_files_.insert(path_of(0, rank, stream)).first;
      // A named pipe with no reader is refused, and not waited for.
      if (Descriptor(::open(path.c_str(), kLogFlags | O_TRUNC | O_NONBLOCK, 0666))) continue;
      throw Error(Fault::invalid_argument, describe_log_failure("write", path), "check the path");
    }
  }
}

std::string RankLogs::path_of(int world, int rank, OutputStream stream) const {
  return fmt::format("{}/{}{}.{}", folder_, world == 0 ? "" : fmt::format("{}.", world), rank,
                     stream == OutputStream::out ? "out" : "err");
}

void RankLogs::append(int world, int rank, OutputStream stream, std::string_view bytes) {
  if (dropping_) return;
  queued_.bytes_of_file[path_of(world, rank, stream)].append(bytes);
  write_next_batch();
}

void RankLogs::when_written(control::Task task) {
  if (dropping_ || !busy_) return task();
  (queued_.bytes_of_file.empty() ? writing_ : queued_).waiters.push_back(std::move(task));
}

void RankLogs::write_next_batch() {
  if (busy_ || queued_.bytes_of_file.empty()) return;
  busy_ = true;
  has_progressed_ = true;
  writing_ = std::exchange(queued_, {});
  worker_.run([this] { write_on_worker(); }, [this] { batch_written(); });
}

// A file that fails is tried again with its next bytes, since a full disk may get room.
void RankLogs::write_on_worker() {
  for (const auto& [path, bytes] : writing_.bytes_of_file) {
    if (worker_.is_stopping()) return;
    const int flags = kLogFlags | (begun_files_.insert(path).second ? O_TRUNC : 0);
    Descriptor file(::open(path.c_str(), flags, 0666));
    std::string_view rest = bytes;
    while (file && !rest.empty() && !worker_.is_stopping()) {
      const ssize_t count = ::write(file.get(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) break;
      if (count > 0) rest.remove_prefix(count);
    }
    // NFS reports a full disk only at the close.
    const bool is_written = rest.empty() && ::close(file.release()) == 0;
    if (!is_written && error_.empty()) error_ = describe_log_failure("write", path);
    has_progressed_ = true;
  }
}

void RankLogs::batch_written() {
  if (dropping_) return;
  if (!error_.empty()) warn(error_ + "; the job goes on, and its logs may have gaps");
  const std::vector<control::Task> waiters = std::exchange(writing_.waiters, {});
  busy_ = false;
  write_next_batch();
  for (const control::Task& waiter : waiters) waiter();
}

void RankLogs::warn(const std::string& text) {
  if (on_error_) std::exchange(on_error_, {})(text);
}

void RankLogs::abandon_if_stuck() {
  if (!busy_ || has_progressed_ || std::exchange(dropping_, true)) return;
  warn(fmt::format("the rest of the logs is dropped, since a write in {} hangs", quote(folder_)));
  for (Batch* batch : {&writing_, &queued_}) {
    for (const control::Task& waiter : std::exchange(batch->waiters, {})) waiter();
  }
}

}  // namespace ringrun::detail
