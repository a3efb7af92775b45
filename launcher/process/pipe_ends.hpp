// Our ends of a child's pipes, on the event loop.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

inline constexpr std::size_t kPipeBytes = 64 * kKiB;

Descriptor non_blocking(Descriptor descriptor);

// One read: empty at EOF, and nullopt if it would block. The bytes are valid until the next call.
std::optional<std::string_view> read_available(int descriptor);

// Writes what a pipe or socket takes, and the rest when it has room. SIGPIPE must not be fatal.
class PipeWriter {
 public:
  PipeWriter(asio::io_context& io, Descriptor end) : watch_(io, non_blocking(std::move(end))) {}

  // `on_written` runs when nothing is left to write, perhaps at once, and never if the reader left.
  void write(std::string_view bytes, control::Task on_written = {});

 private:
  void write_more();

  control::Watch watch_;
  std::string unwritten_;
  control::Task on_written_;
};

// Keeps the end of what a helper such as ssh prints, for an error message.
class OutputTail {
 public:
  OutputTail(asio::io_context& io, Descriptor descriptor);

  const std::string& text();

 private:
  void listen();

  control::Watch watch_;
  std::string text_;
  bool ended_ = false;
};

}  // namespace ringrun::detail
