#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "launcher/streams/blocking_worker.hpp"

namespace ringrun::detail {

// The launcher's standard input, a piece at a time.
class InputSource {
 public:
  static constexpr std::size_t kMostKeptBytes = std::size_t{64} << 20;

  InputSource(control::EventLoop& loop, bool may_be_rewound);

  // The bytes are empty at the end. Ask again only after the answer, which may come at once.
  void read(std::function<void(std::string_view bytes)> on_bytes);
  // Drops the open request, and goes back to the start of a file or a pipe. A terminal just goes
  // on. Returns false if more than kMostKeptBytes have come from a pipe.
  bool rewind();

 private:
  void serve_request();
  void wait_for_bytes();
  void take_bytes();

  off_t file_start_ = -1;   // -1 unless it is a regular file
  bool must_seek_ = false;  // what a read under way brings is then dropped
  bool keeps_bytes_ = false;
  bool has_dropped_bytes_ = false;
  std::string kept_;
  std::size_t given_bytes_ = 0;  // of kept_
  std::function<void(std::string_view)> on_bytes_;
  bool is_reading_ = false;
  std::string bytes_;  // only the worker touches them while is_reading_
  BlockingWorker worker_;
};

}  // namespace ringrun::detail
