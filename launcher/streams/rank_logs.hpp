#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "launcher/streams/blocking_worker.hpp"

namespace ringrun::detail {

// The files of --log-dir. They are written on a thread, in batches, with one open at a time.
// Callers must bound the queue.
class RankLogs {
 public:
  // Makes the folder, and empty files for the first world's ranks, or throws
  // Fault::invalid_argument. `on_error` is called once, at the first write that fails.
  RankLogs(control::EventLoop& loop, std::string folder, int ranks,
           std::function<void(const std::string& warning)> on_error);

  void append(int world, int rank, OutputStream stream, std::string_view bytes);
  // Runs `task`, perhaps at once, when all that was queued before is written or dropped.
  void when_written(control::Task task);
  // Drops everything from now on, if one write has been under way since forget_progress().
  void abandon_if_stuck();
  void forget_progress() { has_progressed_ = false; }

 private:
  struct Batch {
    std::map<std::string, std::string> bytes_of_file;
    std::vector<control::Task> waiters;
  };

  std::string path_of(int world, int rank, OutputStream stream) const;
  void write_next_batch();
  void write_on_worker();
  void batch_written();
  void warn(const std::string& text);

  const std::string folder_;
  std::function<void(const std::string&)> on_error_;
  Batch queued_;
  // While busy_, only the worker touches these bytes, begun_files_ and error_.
  Batch writing_;
  std::set<std::string> begun_files_;  // any other is emptied first
  std::string error_;
  bool busy_ = false;
  bool dropping_ = false;
  std::atomic<bool> has_progressed_ = false;  // the worker sets it too
  BlockingWorker worker_;
};

}  // namespace ringrun::detail
