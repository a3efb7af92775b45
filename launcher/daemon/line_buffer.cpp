#include "launcher/daemon/line_buffer.hpp"

#include <utility>

namespace ringrun::detail {

std::string LineBuffer::add(std::string_view bytes) {
  std::string lines;
  if (const std::size_t last = bytes.rfind('\n'); last != std::string_view::npos) {
    lines = take_unfinished().append(bytes.substr(0, last + 1));
    bytes.remove_prefix(last + 1);
    ends_lines_with_crlf_ = lines.ends_with("\r\n");
    redraws_ = false;
  }
  if (!bytes.empty()) {
    redraws_ = redraws_ || held_.ends_with('\r') || bytes.find('\r') < bytes.size() - 1;
    held_.append(bytes);
  }
  return held_.size() > kMostLineBytes ? take_unfinished() : lines;
}

std::string LineBuffer::take_unfinished() { return std::exchange(held_, {}); }

}  // namespace ringrun::detail
