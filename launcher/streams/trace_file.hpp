// The file of --trace, in Chrome's trace event format. Each write ends with the closing brackets,
// and the next begins on top of them, so that the file is always a whole document.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// How many of its latest calls each rank of a world keeps.
int traced_calls_per_rank(int ranks);

class TraceFile {
 public:
  using OnWarning = std::function<void(const std::string& text)>;

  struct Rank {
    int pid = 0;
    std::string name;  // "rank 2 (h2)"
    std::uint64_t dropped_calls = 0;
    int clock_error_us = 0;
    bool is_lost = false;  // with its host, so it has no events
  };

  // Time 0 is now. Throws Fault::invalid_argument if the file cannot be written.
  TraceFile(const std::string& path, OnWarning on_warning);

  // The pid of a world's rank 0. The first world of each attempt has 0, and spawned ones follow.
  int open_world(int number, int ranks);
  void close_world();
  void add_rank(const Rank& rank);
  // `bytes` are TraceEvents on the launcher's clock.
  void add_events(int pid, std::string_view bytes);

 private:
  bool try_append(std::string_view events);
  bool append(std::string_view events);
  std::string closing() const;

  std::string path_;
  OnWarning on_warning_;
  Descriptor file_;
  std::int64_t origin_ns_;
  std::uint64_t end_bytes_ = 0;  // where the closing begins
  int next_pid_ = 0;
  int open_worlds_ = 0;
  std::uint64_t written_calls_ = 0;
  std::uint64_t dropped_calls_ = 0;
  int lost_ranks_ = 0;
  bool has_begun_ = false;
  bool is_full_ = false;
};

}  // namespace ringrun::detail
