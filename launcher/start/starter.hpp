// The ways to get a job's daemon running on a host. Each daemon then dials the launcher itself.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "launcher/job/launch_options.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// How far a starter's daemons came. The least of them counts.
enum class Reached { nothing, launcher, finish };

class Starter {
 public:
  // `how` is like "ssh exited with status 255", and `exit_status` is for a job that this fails.
  // It never runs inside the call that makes the starter.
  using OnEnd = std::function<void(const std::string& how, int exit_status)>;

  virtual ~Starter() = default;

  virtual void reap() {}  // after SIGCHLD
  // The job has no more use for it. It ends in bounded time.
  virtual void release(Reached reached) = 0;

  virtual std::string name() const = 0;  // "ssh"
  virtual std::string last_words() = 0;
};

// These throw CannotRun if ssh or srun is missing.
std::unique_ptr<Starter> start_here(asio::io_context& io, const Order& order,
                                    Starter::OnEnd on_end);
std::unique_ptr<Starter> start_by_ssh(asio::io_context& io, const Order& order, const Host& host,
                                      const LaunchOptions& options, Starter::OnEnd on_end);
std::unique_ptr<Starter> start_by_srun(asio::io_context& io, const Order& order,
                                       const std::vector<std::string>& nodes,
                                       Starter::OnEnd on_end);

struct StandingDaemonAddress {
  std::vector<std::string> addresses;
  std::uint16_t port = 0;
  control::JobKey key;
};

std::unique_ptr<Starter> start_by_standing_daemon(asio::io_context& io, const Order& order,
                                                  const StandingDaemonAddress& daemon,
                                                  Starter::OnEnd on_end);

}  // namespace ringrun::detail
