// The ways to get a job's daemon running on a host. A remote one then dials the launcher itself.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "launcher/start/launch_options.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// How far a daemon has come. A starter of several daemons is given the earliest of their stages.
enum class DaemonStage { starting, connected, finished };

class Starter {
 public:
  // `how` is like "ssh exited with status 255". `exit_status` is the job's, if it fails from this.
  // It never runs inside the call that makes the starter.
  using OnEnd = std::function<void(const std::string& how, int exit_status)>;

  Starter(asio::io_context& io, std::string name, OnEnd on_end)
      : name_(std::move(name)), deadline_(io), on_end_(std::move(on_end)) {}
  virtual ~Starter() = default;

  virtual void reap() {}  // after SIGCHLD
  // Tells it to end, which it does in bounded time.
  virtual void release(DaemonStage stage) = 0;

  const std::string& name() const { return name_; }  // "ssh"
  virtual std::string output_tail() = 0;
  // Whether it is known that the keeper has ended, and not just the way to it.
  bool has_keeper_ended() const { return has_keeper_ended_; }

 protected:
  std::string name_;
  control::Timer deadline_;
  OnEnd on_end_;
  bool has_keeper_ended_ = false;
};

// These throw CannotRun if ssh or srun is missing.
std::unique_ptr<Starter> start_here(asio::io_context& io, const StartOrder& order,
                                    const Descriptor& connection, Starter::OnEnd on_end);
std::unique_ptr<Starter> start_by_ssh(asio::io_context& io, const StartOrder& order,
                                      const Host& host, const LaunchOptions& options,
                                      Starter::OnEnd on_end);
std::unique_ptr<Starter> start_by_srun(asio::io_context& io, const StartOrder& order,
                                       const std::vector<std::string>& nodes,
                                       Starter::OnEnd on_end);

struct StandingDaemonAddress {
  std::vector<std::string> addresses;
  std::uint16_t port = 0;
  control::JobKey key;
};

std::unique_ptr<Starter> start_by_standing_daemon(asio::io_context& io, const StartOrder& order,
                                                  const StandingDaemonAddress& daemon,
                                                  Starter::OnEnd on_end);

}  // namespace ringrun::detail
