#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace ringrun::detail {

// Holds back the unfinished line of one output stream, so that ranks' lines do not mix.
class LineBuffer {
 public:
  // A longer line is passed on in pieces.
  static constexpr std::size_t kMostLineBytes = kMiB;

  // Takes more of the stream, and returns the lines that it completes.
  std::string add(std::string_view bytes);

  bool empty() const { return held_.empty(); }
  // Whether what is held redraws a line with '\r', as a progress bar does.
  bool holds_progress() const {
    return redraws_ || (!ends_lines_with_crlf_ && held_.ends_with('\r'));
  }
  std::string take_unfinished();

 private:
  std::string held_;
  bool redraws_ = false;  // this line has had a '\r' that no '\n' followed
  bool ends_lines_with_crlf_ = false;
};

}  // namespace ringrun::detail
