// The thread that minds a process's door, ports and own launcher. It sleeps, and moves no payload.
#pragma once

#include <list>
#include <optional>
#include <thread>

#include "runtime/worlds/door.hpp"
#include "runtime/worlds/own_launcher.hpp"
#include "runtime/worlds/ports.hpp"

namespace ringrun::detail {

class Porter {
 public:
  // `on_failure` gets any exception that escapes a task, on the thread.
  Porter(PortRange range, std::chrono::seconds host_timeout,
         std::function<void(const std::exception& error)> on_failure);
  Porter(const Porter&) = delete;
  Porter& operator=(const Porter&) = delete;
  ~Porter();

  // From any thread.
  void post(control::Task task) { loop_.post(std::move(task)); }
  void post_after(control::Clock::duration delay, control::Task task);

  // The rest is for tasks.
  asio::io_context& io() noexcept { return loop_.io(); }
  Ports& ports() noexcept { return ports_; }
  std::optional<Door>& door() noexcept { return door_; }
  std::optional<OwnLauncher>& launcher() noexcept { return launcher_; }
  // Runs `task` once a socket that another owns is readable, or else writable.
  void when_ready(int socket, bool to_read, control::Task task);

 private:
  control::EventLoop loop_;
  Ports ports_;
  std::optional<Door> door_;
  std::optional<OwnLauncher> launcher_;
  std::list<control::Timer> timers_;
  std::list<control::Watch> watches_;
  std::thread thread_;
};

}  // namespace ringrun::detail
