#include "launcher/process/pipe_ends.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace ringrun::detail {

Descriptor non_blocking(Descriptor descriptor) {
  ::fcntl(descriptor.get(), F_SETFL, O_NONBLOCK);
  return descriptor;
}

std::optional<std::string_view> read_available(int descriptor) {
  static std::array<char, kPipeBytes> buffer;
  const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  return std::string_view(buffer.data(), std::max<ssize_t>(count, 0));
}

void PipeWriter::write(std::string_view bytes, control::Task on_written) {
  unwritten_.append(bytes);
  on_written_ = std::move(on_written);
  write_more();
}

void PipeWriter::write_more() {
  const ssize_t count = ::write(watch_.descriptor(), unwritten_.data(), unwritten_.size());
  if (count < 0 && errno != EAGAIN && errno != EINTR) {
    unwritten_.clear();
    return;
  }
  unwritten_.erase(0, std::max<ssize_t>(count, 0));
  if (!unwritten_.empty()) {
    watch_.when_writable([this] { write_more(); });
  } else if (on_written_) {
    std::exchange(on_written_, {})();
  }
}

OutputTail::OutputTail(asio::io_context& io, Descriptor descriptor)
    : watch_(io, non_blocking(std::move(descriptor))) {
  listen();
}

void OutputTail::listen() {
  watch_.when_readable([this] {
    text();
    if (!ended_) listen();
  });
}

const std::string& OutputTail::text() {
  constexpr std::size_t kKeptBytes = 2 * kKiB;
  if (const auto bytes = read_available(watch_.descriptor())) {
    ended_ = bytes->empty();
    text_.append(*bytes);
    text_.erase(0, text_.size() - std::min(text_.size(), kKeptBytes));
  }
  return text_;
}

}  // namespace ringrun::detail
