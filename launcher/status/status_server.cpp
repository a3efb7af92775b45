#include "launcher/status/status_server.hpp"

#include <sys/socket.h>

#include "launcher/process/abstract_socket.hpp"
#include "launcher/status/status_socket.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostStatusCallers = 16;
constexpr std::chrono::seconds kTimeToReadStatus{5};
constexpr std::chrono::milliseconds kPauseInAccepting{100};

}  // namespace

StatusServer::StatusServer(asio::io_context& io, Describe describe)
    : io_(io), describe_(std::move(describe)), pause_(io) {
  Descriptor socket = listen_for_status();
  if (!socket) return;
  listener_.emplace(io, std::move(socket));
  listen();
}

void StatusServer::listen() {
  listener_->when_readable([this] { accept(); });
}

void StatusServer::accept() {
  Descriptor socket;
  if (callers_.size() < kMostStatusCallers)
    socket.reset(::accept4(listener_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
  // With no room or no descriptor, the caller stays in the queue.
  if (!socket) return pause_.after(kPauseInAccepting, [this] { listen(); });
  listen();
  if (!is_same_user(socket)) return;
  callers_.try_emplace(next_caller_++, io_, std::move(socket));
  if (!std::exchange(is_describing_, true)) describe_(std::bind_front(&StatusServer::answer, this));
}

void StatusServer::answer(const std::string& document) {
  is_describing_ = false;
  for (auto& [number, caller] : callers_) {
    if (std::exchange(caller.is_answered, true)) continue;
    hang_up_after(number, kTimeToReadStatus);
    caller.writer.write(document, [this, written = number] { hang_up_after(written, {}); });
  }
}

void StatusServer::hang_up_after(int number, control::Clock::duration delay) {
  callers_.at(number).hang_up.after(delay, [this, number] { callers_.erase(number); });
}

}  // namespace ringrun::detail
