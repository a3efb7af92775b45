#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "launcher/streams/blocking_worker.hpp"

namespace ringrun::detail {

// The launcher's standard input, a piece at a time.
class InputSource {
 public:
  explicit InputSource(control::EventLoop& loop) : worker_(loop) {}

  // The bytes are empty at the end. Ask again only after the answer.
  void read(std::function<void(std::string_view bytes)> on_bytes);

 private:
  void wait_for_bytes();

  std::string bytes_;
  BlockingWorker worker_;
};

}  // namespace ringrun::detail
