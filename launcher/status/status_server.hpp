// The launcher's end of `ringrun status`. It reads nothing: a caller of the same user is sent one
// JSON document, and the connection then closes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "launcher/process/pipe_ends.hpp"

namespace ringrun::detail {

class StatusServer {
 public:
  // It calls `reply` once, on the loop and while the server lives.
  using Describe = std::function<void(std::function<void(const std::string& document)> reply)>;

  // If it cannot listen, the job runs unlisted. SIGPIPE must not be fatal.
  StatusServer(asio::io_context& io, Describe describe);

 private:
  struct Caller {
    Caller(asio::io_context& io, Descriptor socket) : writer(io, std::move(socket)), hang_up(io) {}

    PipeWriter writer;
    control::Timer hang_up;
    bool is_answered = false;
  };

  void listen();
  void accept();
  void answer(const std::string& document);
  void hang_up_after(int number, control::Clock::duration delay);

  asio::io_context& io_;
  Describe describe_;
  std::optional<control::Watch> listener_;
  control::Timer pause_;
  std::map<int, Caller> callers_;
  int next_caller_ = 0;
  bool is_describing_ = false;
};

}  // namespace ringrun::detail
