#pragma once

#include <array>
#include <deque>
#include <list>

#include "launcher/daemon/line_buffer.hpp"
#include "launcher/daemon/protocol.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// Sends the ranks' output to the launcher in whole lines. It stops reading when its credit is
// spent, so a slow reader blocks the ranks that print but delays no control message.
class OutputRelay {
 public:
  OutputRelay(asio::io_context& io, SendMessage send) : io_(io), send_(std::move(send)) {}

  // Returns the end of a pipe for the rank to write to.
  Descriptor open(int rank, OutputStream stream, bool shows_unfinished_lines);
  void add_credit(OutputStream stream, std::int64_t bytes);

  // Keeps draining the pipes without credit, once the launcher is gone.
  void discard();

  // Sends what the pipes hold now, without waiting for EOF: an outside process may hold one open.
  void finish(control::Task on_sent);

 private:
  struct Source {
    Source(asio::io_context& io, Descriptor reader) : pipe(io, std::move(reader)), delay(io) {}

    control::Watch pipe;
    control::Timer delay;
    int rank = 0;
    OutputStream stream = OutputStream::out;
    bool shows_unfinished_lines = false;
    bool is_delayed = false;
    bool awaits_credit = false;
    std::size_t bytes_after_finish = 0;
    LineBuffer lines;
  };
  using SourceRef = std::list<Source>::iterator;

  struct Window {
    std::int64_t credit_bytes = kOutputWindowBytes;
    std::deque<SourceRef> waiting;
  };

  void read(SourceRef source);
  void show_unfinished_line_soon(Source& source);
  void send(const Source& source, std::string_view text, bool is_last = false);
  void report_if_finished();
  Window& window(OutputStream stream) { return windows_.at(static_cast<std::size_t>(stream)); }

  asio::io_context& io_;
  SendMessage send_;
  std::list<Source> sources_;
  std::array<Window, 2> windows_;
  control::Task on_sent_;
};

}  // namespace ringrun::detail
